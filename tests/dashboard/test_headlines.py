"""The first line of the pages of commits, pull requests and trunk says the worst of what is below it."""

import pytest

from hud.bot.models import BotSettings
from hud.ci.models import Job, PullRequest, Run
from hud.triage.services.changes import jobs_changed
from tests.support.pages import headline_of, text_of
from tests.support.scenes import NAMES, Error, Scene, sha

REPOSITORY = "/repos/example/torch/"
GRID = "/hud/example/torch/main"
PULL = "/example/torch/pull/7"


@pytest.fixture
def scene(db):
    return Scene()


def settle(scene):
    """Ends the runs as GitHub would, and judges them."""
    for job in Job.objects.all():
        Run.objects.filter(pk=job.run_id).update(conclusion=job.conclusion, workflow_key=job.lane_id)
    for run in Run.objects.all():
        Run.objects.filter(pk=run.pk).update(listed_version=run.version)
    PullRequest.objects.update(head_sha="head7", base_branch="main")
    jobs_changed(scene.repository, list(Job.objects.values_list("id", flat=True)))
    scene.triage()


def test_a_trunk_commit_that_inherits_a_failure_is_red_and_a_pull_request_is_not(scene, client):
    inherited = scene.trunk(".FF")[-1]
    scene.pull(7, 2, Error())
    settle(scene)
    for page in (f"commit/{sha(2)}", f"run/{inherited}"):
        headline = headline_of(client.get(f"/example/torch/{page}"))
        assert headline.startswith("✕ 1 job failed: the branch was already broken.")
    assert headline_of(client.get(PULL)).startswith("! Nothing blocks: 1 failed job is excused.")
    assert headline_of(client.get(f"/example/torch/commit/{sha(0)}")) == "✓ Its one job passed."


def test_tests_that_did_not_run_are_in_the_headline_of_the_page_and_of_the_comment(scene, client):
    scene.trunk(".FF")
    scene.pull(7, 2, Error(), report=NAMES[:1], stopped_early=True)
    settle(scene)
    response = client.get(PULL)
    assert headline_of(response).startswith("! Nothing blocks: 1 failed job is excused. About 2 tests did not run.")
    assert "!Nothing blocks; 1 failure is unrelated; about 2 tests did not run" in text_of(response)
    assert "About 2 tests did not run." in text_of(client.get(f"{REPOSITORY}pulls"))


def test_a_job_that_passes_with_a_failed_test_gets_no_tick(scene, client):
    job = scene.pull(7, 0, Error(), failed=False)
    settle(scene)
    response = client.get(PULL)
    assert headline_of(response) == "! Its one job passed. 1 test failed without failing a job."
    assert "!Nothing blocks; 1 test failed without failing a job" in text_of(response)
    assert headline_of(client.get(f"/example/torch/job/{job}")).startswith("!passed, with failed tests")


def test_a_pull_request_that_awaits_a_required_lane_is_pending_like_its_check(scene, client):
    scene.pull(7, 0)
    settle(scene)
    BotSettings.objects.create(repository=scene.repository, required_lanes=["lint"])
    expected = "◐ Not every result is in. 1 of 1 job passed, 1 required lane not reported."
    assert headline_of(client.get(PULL)) == expected
