"""A scope that is changed, a workflow that is renamed, a run that is deleted and a repository that goes missing."""

import pytest
from django.core.management import CommandError, call_command

from hud.accounts.services.tokens import create_token
from hud.bot.models import BotSettings
from hud.ci.models import Job, JobLog, Lane, Run
from hud.core.models import Repository, Work
from hud.mail.models import Message, Topic
from hud.mail.services.alerts import add_channel, send_test_alert
from hud.sync.services.reanalysis import reexplain_history
from hud.sync.services.repositories import request_sync, set_workflows
from hud.triage.models import Incident, Waiver
from ingest.scope import Scope, unmatched_globs
from tests.support.clock import ago
from tests.support.histories import add_failed_job, add_test_run, requests_to, trunk_run
from tests.support.pages import text_of
from tests.support.work import drain

REPO = "/repos/example/torch"
API = f"/api/v1{REPO}"


@pytest.fixture
def pull(world):
    """A pull request that has passed the workflows `rocm` and `lint`."""
    pull = world.add_pull(ago(hours=5))
    for workflow in ("rocm", "lint"):
        world.add_job(world.add_run(pull.head, workflow=workflow, pull=pull), f"{workflow} job")
    return pull


def state_of(client, pull):
    return client.get(f"{API}/pulls/{pull.number}").json()["state"]


@pytest.mark.parametrize("scope", [{"workflows": "rocm"}, {"jobs": "rocm*"}, {"branches": "v9"}, {"focus": "mi300"}])
def test_narrowing_the_scope_never_makes_a_finished_commit_pending(pull, sync, admin_client, github, scope):
    sync()
    github.requests.clear()
    admin_client.post(f"{REPO}/settings", scope)
    assert state_of(admin_client, pull) == "passing"
    drain()
    assert (state_of(admin_client, pull), requests_to(github, "jobs")) == ("passing", [])


@pytest.mark.parametrize("scope", [{"workflows": "rocm"}, {"jobs": "rocm*"}])
def test_a_job_that_is_running_when_the_scope_drops_it_is_followed_to_its_end(world, pull, sync, admin_client, scope):
    job = world.add_job(world.add_run(pull.head, workflow="docs", pull=pull), status="in_progress")
    sync()
    admin_client.post(f"{REPO}/settings", scope)
    job.status = None
    sync()
    assert state_of(admin_client, pull) == "passing"


def test_reanalyzing_finishes_the_commits_that_an_earlier_narrowing_left_pending(pull, sync, client):
    repository = sync()
    Run.objects.update(listed_version="")
    reexplain_history(repository)
    assert state_of(client, pull) == "passing"


def test_a_wider_focus_reads_the_passing_jobs(world, sync, admin_client):
    add_test_run(world, world.add_commit(ago(hours=3)), True)
    sync(focus=["mi200"])
    assert "mi2000 is not a GPU family. Choose from" in text_of(
        admin_client.post(f"{REPO}/settings", {"focus": "mi2000"})
    )
    assert not JobLog.objects.exists()
    admin_client.post(f"{REPO}/settings", {"focus": "MI250, gfx942"})
    drain()
    assert (Repository.objects.get().focus, JobLog.objects.count()) == (["mi200", "mi300"], 1)


def test_a_scope_that_matches_nothing_is_refused_or_flagged_until_it_is_corrected(pull, sync, admin_client):
    repository = sync()
    refusal = text_of(admin_client.post(f"{REPO}/settings", {"workflows": "rcom"}))
    assert "No workflow matches rcom. The workflows are lint, rocm." in refusal
    set_workflows(repository, ["rcom"])
    drain()
    assert "No workflow matches rcom" in text_of(admin_client.get(f"{REPO}/jobs"))
    assert "Up to date." not in text_of(admin_client.get(f"{REPO}/status"))
    admin_client.post(f"{REPO}/settings", {"workflows": "rocm, lint", "jobs": "tset"})
    drain()
    assert "No job of the newest runs matches tset" in text_of(admin_client.get(f"{REPO}/status"))
    saved = text_of(admin_client.post(f"{REPO}/settings", {"workflows": "rocm.yml, lnit"}, follow=True))
    assert "No workflow matches lnit. The rest of the scope is read." in saved
    admin_client.post(f"{REPO}/settings", {"workflows": "rocm, lint"})
    drain()
    status = text_of(admin_client.get(f"{REPO}/status"))
    assert "Up to date." in status
    assert "matches" not in status


def test_a_line_lists_several_names_but_a_name_may_have_a_comma():
    assert all(Scope(["a, b*"]).has_workflow(name, "") for name in ("a", "build", "a, b"))
    scope = Scope(jobs=["test (default, *), lint"])
    assert [scope.has_job("ci", name) for name in ("test (default, 1)", "lint", "test (slow, 1)")] == [
        True,
        True,
        False,
    ]


def test_each_entry_that_matches_nothing_is_named():
    assert unmatched_globs(["Build, test", "Lint"], ["build, test", "l*, dosc", "rcom"]) == ["dosc", "rcom"]


def test_a_renamed_workflow_keeps_its_lanes_its_scope_and_what_names_it(world, sync, client):
    for hours, passes in ((9, True), (8, False), (7, False)):
        add_test_run(world, world.add_commit(ago(hours=hours)), passes, workflow="rocm")
    repository = sync(workflows=["rocm"], jobs=["rocm / test"])
    lane = Lane.objects.get()
    BotSettings.objects.create(repository=repository, required_lanes=["rocm / test", "rocm-2"])
    Waiver.objects.create(repository=repository, job_name="rocm / other", owner="alice", opened_at=ago(days=1))

    world.rename_workflow("rocm", "ROCm tests")
    add_test_run(world, world.add_commit(ago(hours=3)), True, workflow="ROCm tests")
    sync()
    assert list(Lane.objects.values_list("id", "workflow")) == [(lane.id, "ROCm tests")]
    assert Incident.objects.get().state == "resolved"
    assert "No lane on main is red" in text_of(client.get("/hud/example/torch/main"))
    assert BotSettings.objects.get().required_lanes == ["ROCm tests / test", "rocm-2"]
    assert Waiver.objects.get().job_name == "ROCm tests / other"


def test_reanalyzing_joins_the_lanes_that_an_earlier_rename_split(world, sync):
    for hours, passes in ((9, True), (8, False), (7, False)):
        add_test_run(world, world.add_commit(ago(hours=hours)), passes, workflow="rocm")
    sync()
    world.rename_workflow("rocm", "gpu")
    add_test_run(world, world.add_commit(ago(hours=3)), True, workflow="gpu")
    repository = sync(workflow_names={})
    assert Incident.objects.get().state == "open"
    reexplain_history(repository)
    drain()
    assert Incident.objects.get().state == "resolved"


@pytest.mark.parametrize("job", [{"status": "in_progress"}, {"conclusion": "cancelled"}, None])
def test_a_deleted_run_is_not_waited_for(world, pull, sync, client, job):
    run = world.add_run(pull.head, workflow="docs", pull=pull, conclusion=None if job else "action_required")
    if job:
        world.add_job(run, **job)
    sync()
    assert state_of(client, pull) == "pending"
    world.delete_run(run)
    sync()
    assert state_of(client, pull) == "passing"


def test_deleting_a_run_does_not_excuse_its_failure(world, pull, sync, client):
    run = add_test_run(world, pull.head, False, workflow="docs", pull=pull).run
    world.add_job(run, "slow", status="in_progress")
    sync()
    world.delete_run(run)
    sync()
    assert state_of(client, pull) == "blocked"


def test_a_repository_that_github_stops_showing_is_hidden_until_an_administrator_decides(
    world, sync, client, admin_client, admin_user
):
    job = add_failed_job(world)
    world.add_job(trunk_run(world), status="in_progress")
    repository = sync()
    bearer = {"Authorization": f"Bearer {create_token(repository, 'script', 'read', 'root')}"}
    channel = add_channel(repository, admin_user, "oncall@example.com", [Topic.REGRESSION])
    paths = [f"{REPO}/", f"{REPO}/revision", f"/example/torch/job/{job.id}/log.txt", f"{API}/jobs"]

    def statuses():
        answers = [*(client.get(path) for path in paths), client.get(f"{API}/jobs", headers=bearer)]
        return {answer.status_code for answer in answers}

    assert statuses() == {200}
    world.hidden = True
    with pytest.raises(CommandError, match="GitHub no longer shows example/torch to the token"):
        call_command("sync", world.name)
    assert statuses() == {404}
    for path in ("/", "/search?q=KeyError", "/metrics"):
        assert "example/torch" not in client.get(path, follow=True).content.decode()
    send_test_alert(channel)
    drain()
    assert Message.objects.get().state == "withheld"
    assert (Run.objects.filter(deleted=True).count(), Job.objects.unfinished().count()) == (0, 1)
    assert "Show to everyone again" in text_of(admin_client.get(f"{REPO}/status"))

    assert client.post(f"{REPO}/unhide", {"as": "before"}).status_code == 404
    admin_client.post(f"{REPO}/unhide", {"as": "before"})
    request_sync(repository, repository.since)
    drain()
    assert statuses() == {200}


def test_a_repository_stays_hidden_when_github_shows_its_name_again_and_can_be_kept_private(
    world, sync, client, admin_client, github
):
    sync()
    github.fail("repo", "forbidden", times=2)
    assert sync().hidden
    repository = sync()
    assert (repository.hidden, repository.missing_since, Work.objects.filter(set_aside=True).count()) == (True, None, 0)
    world.hidden = True
    sync()
    admin_client.post(f"{REPO}/unhide", {"as": "private"})
    repository = sync()
    assert (repository.hidden, repository.private, client.get(f"{REPO}/").status_code) == (False, True, 404)
