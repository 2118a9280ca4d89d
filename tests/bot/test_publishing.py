from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db.models import Q
from django.utils import timezone

from hud.bot.models import BotSettings, PullThread
from hud.bot.queries import pull_report
from hud.bot.services import scheduling
from hud.bot.services.comment_text import MARKER
from hud.bot.services.publishing import post_comment_now
from hud.bot.services.threads import BusyError, locked_thread, renew_lock
from hud.ci.models import PullRequest
from hud.core.models import Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.site import worker
from hud.sync.services.polling import poll_work
from hud.triage.queries.commits import commit_results
from ingest.sources.github_writing import GitHubWriter
from tests.support.clock import ago
from tests.support.histories import add_shard
from tests.support.pull_requests import (
    ADD,
    LANE,
    NOT_CLOSE,
    comments_on,
    excuse,
    headline_on,
    land,
    propose,
    say,
    shard,
    writes_to,
)
from tests.support.work import drain

FILTERED = "on:\n  pull_request:\n    paths: ['aten/**']\n"


@pytest.fixture
def failing(world):
    land(world)
    pull, run = propose(world)
    shard(world, run, fails={ADD: NOT_CLOSE})
    return pull


def states(world):
    return [check.state for check in world.checks]


@pytest.mark.parametrize("mode", ["preview", "off"])
def test_nothing_is_written_unless_it_is_on(world, github, failing, switch_on, poll, mode):
    switch_on(mode=mode, reruns_infra=True, keeps_issues=True)
    say(world, failing, "@gpu-hud help")
    poll()
    assert writes_to(github) == []


def test_it_comments_once_and_edits_only_on_a_change(world, github, failing, switch_on, poll):
    repository = switch_on()
    assert headline_on(failing) == "❌ 1 failure needs your attention"
    scheduling.pull_changed(repository, failing.number)
    poll()
    assert writes_to(github) == ["add_status", "add_comment"]
    excuse(failing)
    assert headline_on(failing) == "⚠️ Nothing blocks; 1 failure is unrelated"
    assert (writes_to(github)[2:], states(world)) == (["add_status", "edit_comment"], ["failure", "success"])


def test_old_idle_and_closed_pull_requests_are_left_alone_until_a_push(world, github, switch_on, poll):
    land(world, 100)
    idle = propose(world, 3000)
    closed = propose(world)
    for _, run in (idle, closed):
        shard(world, run)
    closed[0].closed_at = ago(minutes=5)
    switch_on()
    say(world, idle[0], "Is this still needed?")
    poll()
    assert writes_to(github) == []
    shard(world, world.add_run(world.push(idle[0], timezone.now()), workflow="rocm", pull=idle[0]))
    poll()
    assert headline_on(idle[0]) == "✅ No failures"


@pytest.mark.slow
def test_progress_alone_is_written_at_most_every_five_minutes(world, github, switch_on, poll):
    land(world)
    pull, run = propose(world, 1)
    for config, minutes in (("default", 2), ("slow", 4), ("distributed", 60)):
        add_shard(world, run, 1, 1, config=config, seconds=60 * minutes)
    switch_on()
    poll()
    poll()
    assert "(default)" in comments_on(pull)[0]
    poll()
    assert "**Pending:** `rocm / linux-rocm / test (distributed)`\n" in comments_on(pull)[0]
    assert writes_to(github) == ["add_status", "add_comment", "edit_comment"]


def test_a_lost_answer_does_not_give_a_second_comment(github, failing, switch_on, poll):
    github.fail("add_comment", "answer_lost")
    switch_on()
    poll()
    assert (len(comments_on(failing)), writes_to(github)) == (1, ["add_status", "add_comment"])
    assert PullThread.objects.get().comment_id == failing.comments[0].id


def test_a_crash_after_posting_does_not_give_a_second_comment(failing, switch_on, poll, monkeypatch):
    post = GitHubWriter.add_comment

    def post_and_die(*arguments):
        post(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(GitHubWriter, "add_comment", post_and_die)
        with pytest.raises(SystemExit):
            switch_on()
    # A process that is killed does not give the lock back.
    PullThread.objects.update(locked_until=timezone.now() + timedelta(seconds=30))
    excuse(failing)
    poll()
    assert headline_on(failing) == "⚠️ Nothing blocks; 1 failure is unrelated"


def test_a_second_worker_waits_and_an_overtaken_one_stops(github, failing, sync, clock):
    repository = sync()
    pull = PullRequest.objects.all()
    with locked_thread(repository, failing.number) as slow:
        with pytest.raises(BusyError):
            post_comment_now(repository, pull.get())
        assert writes_to(github) == []
        clock.shift(timedelta(minutes=1))
        post_comment_now(repository, pull.get())
        with pytest.raises(BusyError):
            renew_lock(slow)
    assert len(comments_on(failing)) == 1


def test_a_deleted_comment_is_posted_again(failing, switch_on):
    repository = switch_on()
    scheduling.comment_deleted(repository, failing.comments.pop().id)
    drain()
    assert headline_on(failing) == "❌ 1 failure needs your attention"
    failing.comments.clear()
    excuse(failing)
    assert headline_on(failing).startswith("⚠️ Nothing blocks")


def test_another_users_marker_and_our_owners_quotation_are_never_edited(world, failing, switch_on):
    forged = world.add_comment(failing, ago(minutes=9), f"{MARKER}\nAll is well.", author="sim-dev-02")
    quoted = world.add_comment(failing, ago(minutes=8), f"> {MARKER}\n\nWhy?", author="sim-operator")
    switch_on()
    excuse(failing)
    assert (forged.body, quoted.body) == (f"{MARKER}\nAll is well.", f"> {MARKER}\n\nWhy?")
    assert [comment.author for comment in failing.comments] == ["sim-dev-02", "sim-operator", "sim-operator"]


def test_the_comment_is_kept_when_the_token_changes_hands(world, github, failing, switch_on):
    repository = switch_on()
    github.logins[github.token] = "sim-dev-02"
    world.permissions["sim-dev-02"] = "write"
    post_comment_now(repository, PullRequest.objects.get())
    assert len(comments_on(failing)) == 1


def test_without_write_permission_it_stays_in_preview_and_says_why(world, github, failing, switch_on):
    world.permissions.clear()
    switch_on()
    settings = BotSettings.objects.get()
    assert (settings.mode, writes_to(github)) == ("preview", [])
    assert settings.problem == "The token's owner has no write permission on example/torch"


def test_a_refused_write_leads_back_to_preview(github, failing, switch_on):
    github.fail("add_comment", "forbidden")
    switch_on()
    settings = BotSettings.objects.get()
    assert (settings.mode, Work.objects.exclude(error="").count()) == ("preview", 0)
    assert "Resource not accessible by personal access token" in settings.problem


def test_a_locked_conversation_affects_only_its_pull_request(failing, switch_on):
    failing.locked = True
    switch_on()
    assert (BotSettings.objects.get().mode, "locked" in PullThread.objects.get().error) == ("on", True)


def test_a_pull_request_that_github_removed_affects_only_itself(world, failing, switch_on):
    switch_on()
    del world.pulls[failing.number]
    excuse(failing)
    assert (BotSettings.objects.get().mode, "404" in PullThread.objects.get().error) == ("on", True)


def test_a_comment_and_what_it_needs_overtake_other_work(world, github, switch_on, clock):
    land(world)
    pull, run = propose(world, 1)
    shard(world, run, fails={ADD: NOT_CLOSE}, seconds=120)
    repository = switch_on()
    clock.shift(timedelta(minutes=3))
    queue.requeue([poll_work(repository)])
    backfill = [queue.new_work(repository, WorkKind.REVIEW_LANE, -n, Priority.FAILED_TRUNK_JOB) for n in range(1, 50)]
    queue.enqueue(backfill)
    while headline_on(pull) == "⏳ Results are pending":
        assert worker.run_next_work()
    assert headline_on(pull) == "❌ 1 failure needs your attention"
    assert Work.objects.filter(kind=WorkKind.REVIEW_LANE, key__startswith="-").count() == 49


@pytest.mark.slow
def test_a_log_that_arrives_while_the_report_is_built_gets_into_the_comment(world, switch_on, poll, monkeypatch):
    def run_work(among):
        while worker.run_next_work(among):
            pass

    def results_and_then_the_log(*arguments):
        results = commit_results(*arguments)
        assert [job.judgement.verdict for job in results.jobs] == ["new"]
        run_work(Q(kind=WorkKind.LOG))
        return results

    land(world)
    repository = switch_on()
    pull, run = propose(world, 1)
    job = shard(world, run, fails={ADD: NOT_CLOSE}, seconds=0)
    queue.requeue([poll_work(repository)])
    run_work(~Q(kind__in=[WorkKind.LOG, WorkKind.COMMENT]))
    with monkeypatch.context() as patch:
        patch.setattr(pull_report, "commit_results", results_and_then_the_log)
        assert worker.run_next_work(Q(kind=WorkKind.COMMENT))
    assert not Work.objects.filter(Q(kind=WorkKind.LOG) | ~Q(error=""))
    poll()
    assert f"/job/{job.id}/log?line=" in comments_on(pull)[0]


def test_an_app_sets_a_check_run_and_starts_a_new_one_for_a_rerun(world, github, switch_on, poll, monkeypatch):
    github.logins[github.token] = "sim-app[bot]"
    for module in ("checks", "threads", "settings"):
        monkeypatch.setattr(f"hud.bot.services.{module}.app_login", lambda repository: "sim-app[bot]")
    land(world)
    _, run = propose(world, 1)
    job = shard(world, run, fails={ADD: NOT_CLOSE}, seconds=120)
    switch_on()
    assert states(world) == ["pending"]
    poll()
    assert [(check.name, check.title) for check in world.checks] == [("GPU HUD", "1 failure needs your attention")]
    world.rerun(run, [job], timezone.now() + timedelta(seconds=90))
    poll()
    assert states(world) == ["failure", "pending"]
    poll()
    assert states(world) == ["failure", "success"]


@pytest.mark.parametrize(
    ("workflow_file", "changed", "state"),
    [
        ("on: pull_request", "README.md", "pending"),
        (FILTERED, "aten/a.cu", "pending"),
        (FILTERED, "README.md", "success"),
    ],
)
def test_a_required_lane_is_awaited_unless_a_path_filter_left_it_out(world, switch_on, workflow_file, changed, state):
    world.contents[".github/workflows/rocm.yml"] = workflow_file
    land(world)
    pull = world.add_pull(ago(minutes=30), files=[changed])
    world.add_job(world.add_run(pull.head, workflow="lint", pull=pull))
    switch_on(required_lanes=[LANE])
    assert states(world)[-1] == state


def test_a_pull_request_that_starts_no_workflow_passes_without_a_comment(world, switch_on, poll):
    world.contents[".github/workflows/rocm.yml"] = FILTERED
    land(world)
    switch_on(required_lanes=[LANE])
    pull = world.add_pull(timezone.now())
    poll()
    assert "success" not in states(world)
    poll(minutes=4)
    assert (states(world)[-1], pull.comments) == ("success", [])


@pytest.mark.parametrize(("build", "state"), [("success", "success"), ("failure", "pending")])
def test_a_required_lane_may_skip_itself_but_not_be_skipped_by_an_excused_build(world, switch_on, build, state):
    land(world)
    pull, run = propose(world)
    world.add_job(run, "linux-rocm / build", conclusion=build)
    world.add_job(run, "linux-rocm / test", conclusion="skipped")
    switch_on(required_lanes=[LANE])
    if build == "failure":
        excuse(pull)
    assert states(world)[-1] == state


def test_the_command_prints_and_posts_only_when_asked_to(github, failing, sync, capsys):
    sync()
    call_command("comment", "example/torch", str(failing.number))
    printed = capsys.readouterr().out
    assert writes_to(github) == []
    for _ in range(2):
        call_command("comment", "example/torch", str(failing.number), "--post")
    assert (comments_on(failing), writes_to(github)) == ([printed], ["add_comment"])


def test_the_command_names_the_remedy(world, failing, sync):
    sync()
    with pytest.raises(CommandError, match=r"#99 is not stored.*hud sync example/torch"):
        call_command("comment", "example/torch", "99")
    world.permissions.clear()
    with pytest.raises(CommandError, match="not posted: GitHub answered 403"):
        call_command("comment", "example/torch", str(failing.number), "--post")
