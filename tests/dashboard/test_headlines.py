"""The first line of the pages of commits, pull requests and trunk says the worst of what is below it."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from hud.bot.models import BotSettings
from hud.ci.models import Job, Lane, PullRequest, Run
from hud.triage.models import Incident
from hud.triage.queries.green_time import trunk_green_time
from hud.triage.services.changes import jobs_changed
from hud.triage.services.waivers import add_waiver
from tests.support.pages import headline_of, text_of
from tests.support.scenes import EXIT_CODE, FLAKE, FULL_DISK, NAMES, Error, Scene, sha
from tests.support.work import drain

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
    assert headline_of(client.get(PULL)).startswith("! Nothing blocks: 1 unrelated failed job.")
    assert headline_of(client.get(f"/example/torch/commit/{sha(0)}")) == "✓ The only job passed."


def test_tests_that_did_not_run_are_in_the_headline_of_the_page_and_of_the_comment(scene, client):
    scene.trunk(".FF")
    scene.pull(7, 2, Error(), report=NAMES[:1], stopped_early=True)
    settle(scene)
    response = client.get(PULL)
    assert headline_of(response).startswith("! Nothing blocks: 1 unrelated failed job. About 2 tests did not run.")
    assert "!Nothing blocks; 1 failure is unrelated; about 2 tests did not run" in text_of(response)
    assert "About 2 tests did not run." in text_of(client.get(f"{REPOSITORY}pulls"))


def test_a_job_that_passes_with_a_failed_test_gets_no_tick(scene, client):
    job = scene.pull(7, 0, Error(), failed=False)
    settle(scene)
    response = client.get(PULL)
    assert headline_of(response) == "! The only job passed. 1 test failed without failing a job."
    assert "!Nothing blocks; 1 test failed without failing a job" in text_of(response)
    assert headline_of(client.get(f"/example/torch/job/{job}")).startswith("!passed, with failed tests")


def test_a_pull_request_that_awaits_a_required_lane_is_pending_like_its_check(scene, client):
    scene.pull(7, 0)
    settle(scene)
    BotSettings.objects.create(repository=scene.repository, required_lanes=["lint"])
    expected = "◐ Results are pending. 1 of 1 job passed, 1 required lane not reported."
    assert headline_of(client.get(PULL)) == expected


def waive(scene, lane):
    expires_at = timezone.now() + timedelta(days=3)
    name = f"rocm / linux / test ({lane})"
    add_waiver(scene.repository, job_name=name, owner="kim", expires_at=expires_at, reason="Known", actor="kim")
    scene.triage()


@pytest.fixture
def recent(db):
    return Scene(start=timezone.now() - timedelta(hours=12))


def test_a_gpu_filter_keeps_the_failed_build_on_the_grid(scene, client):
    scene.trunk("..-")
    failed = scene.trunk("..F", EXIT_CODE, lane="build", gpu=None)[-1]
    Lane.objects.filter(config="build").update(config=None)
    settle(scene)
    response = client.get(GRID, {"gpu": "mi200"})
    assert headline_of(response) == "✕ 1 of 2 lanes on main is red."
    assert f"/example/torch/job/{failed}" in response.text


@pytest.mark.parametrize("query", [{"gpu": "mi200"}, {"config": "default"}, {"name": "default"}])
def test_the_grid_counts_the_red_lanes_that_its_filters_hide(scene, client, query):
    scene.trunk("...")
    scene.trunk(".FF", lane="other", gpu="mi300")
    settle(scene)
    response = client.get(GRID, query)
    assert headline_of(response) == "✓ No chosen lane on main is red."
    assert "Hidden by the filters: 1 red lane" in text_of(response)


def test_a_hidden_lane_is_red_however_long_ago_its_last_result_was(scene, client, monkeypatch):
    monkeypatch.setattr("hud.triage.queries.trunk_health.FEW_COMMITS", 2)
    scene.trunk("....")
    scene.trunk(".F--", lane="silent", gpu="mi300")
    scene.trunk("F.--", lane="fixed", gpu="mi300")
    scene.trunk(".F", lane="broken host", gpu="mi300")
    scene.trunk("--FF", FULL_DISK, lane="broken host", gpu="mi300")
    settle(scene)
    assert "Hidden by the filters: 2 red lanes" in text_of(client.get(GRID, {"gpu": "mi200"}))


def test_a_missing_shard_on_the_newest_commit_takes_the_tick_away(scene, client):
    scene.run(0, shard=1, num_shards=1)
    scene.run(1, shard=1, num_shards=2)
    settle(scene)
    for page in (GRID, REPOSITORY):
        assert re.fullmatch(r"! .* 1 lane last ran with a shard missing or failed\.", headline_of(client.get(page)))


def test_waiving_the_red_lane_keeps_the_commit_that_broke_it(recent, client):
    recent.trunk("..FFF")
    settle(recent)
    assert f"has been red since {sha(2)[:7]}," in headline_of(client.get(REPOSITORY))
    waive(recent, "default")
    assert recent.verdict(3) == "unstable"
    assert f"has been red since {sha(2)[:7]} (waived)," in headline_of(client.get(REPOSITORY))
    assert [period.sha for period in trunk_green_time(recent.selection).red] == [sha(2)]


def test_the_oldest_commit_that_triage_reads_is_not_taken_for_the_first_red_one(recent, client, monkeypatch):
    monkeypatch.setattr("hud.triage.queries.trunk_health.MAX_COMMITS", 2)
    recent.trunk(".FFF")
    settle(recent)
    assert f"has been red since at least {sha(2)[:7]}," in headline_of(client.get(REPOSITORY))


def test_health_does_not_take_the_start_of_its_period_or_a_pause_for_a_change(db, client):
    scene = Scene(hours_apart=24)
    scene.trunk(".FF" + "-" * 16 + "FF")
    settle(scene)
    assert f"has been red since {sha(1)[:7]}," in headline_of(client.get(REPOSITORY))
    page = text_of(client.get(f"{REPOSITORY}health"))
    assert ("was green 0% of the time" in page, "or earlier at least" in page) == (True, True)


def test_a_lane_that_fails_only_under_a_waiver_is_not_green(recent, client):
    recent.trunk("..F")
    settle(recent)
    waive(recent, "default")
    expected = f"! MI200 on main fails only in waived lanes. Waived: 1 lane, failing since {sha(2)[:7]}."
    assert headline_of(client.get(REPOSITORY)) == expected


@pytest.mark.parametrize(
    ("elsewhere", "words"), [(".FFF", "commit has an open regression."), (".--F", "commit may have an")]
)
def test_the_commit_to_rebase_on_names_its_open_regression(scene, client, elsewhere, words):
    scene.trunk("...")
    scene.trunk(f"{elsewhere}F", lane="other", gpu="mi300")
    settle(scene)
    [incident] = scene.incidents()
    response = client.get(f"{REPOSITORY}green")
    assert headline_of(response).startswith(f"! Rebase on {sha(2)[:7]}")
    assert words in headline_of(response)
    assert f"incidents/{incident.pk}" in response.text
    assert client.get(f"/api/v1{REPOSITORY}green-commit?gpu=mi200").json()["open_regressions"] == [incident.pk]
    assert headline_of(client.get(f"{REPOSITORY}green?gpu=all")).endswith("1 lane is failing now.")


def test_triage_counts_the_incidents_of_other_gpus_and_branches(scene, client):
    scene.trunk("....")
    scene.trunk(".FFF", lane="other", gpu="mi300")
    settle(scene)
    assert "Hidden by the filters: 1 open incident, 1 red lane" in text_of(client.get(REPOSITORY))
    assert "Hidden" not in text_of(client.get(REPOSITORY, {"gpu": "all"}))
    Incident.objects.update(branch="release/2.9")
    assert "Hidden by the filters: 1 open incident" in text_of(client.get(REPOSITORY, {"gpu": "all"}))


def test_a_short_time_keeps_a_red_nightly_and_an_earlier_day_has_its_own_headline(db, client):
    scene = Scene(hours_apart=24)
    scene.trunk(".....")
    scene.trunk("..F", lane="nightly")
    settle(scene)
    assert headline_of(client.get(REPOSITORY, {"days": 1})).startswith("✕")
    assert headline_of(client.get(REPOSITORY, {"until": scene.time(1).date()})).startswith("✓")


def test_triage_leaves_out_the_incident_of_a_test_that_was_flaky_only_before_the_period(db, client):
    scene = Scene(hours_apart=24)
    scene.trunk(".F.F.F....", FLAKE)
    drain()
    counts = [client.get("/repos/example/torch/", {"days": days}).context["flaky_incident_count"] for days in (14, 1)]
    assert counts == [1, 0]
