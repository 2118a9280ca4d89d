"""`merge` and `cancel`. Where the resulting trees matter, tests/bot/test_git_commands.py has a real repository."""

from datetime import timedelta

import pytest
from django.db.models import Q
from django.utils import timezone

from hud.bot.models import BotCommand
from hud.bot.services.scheduling import comment_seen
from hud.bot.services.threads import writer_for
from hud.ci.models import Job
from hud.core.models import Repository
from hud.core.models.work import WorkKind
from hud.core.services import queue
from hud.simulator.comments import Check
from hud.simulator.world import Protection
from hud.site import worker
from hud.sync.services.polling import poll_work
from hud.triage.models import Change
from hud.triage.services.changes import mark_for_triage
from tests.bot.git_helpers import MAINTAINER, run_ci
from tests.support.clock import ago
from tests.support.histories import requests_to
from tests.support.pull_requests import ADD, NOT_CLOSE, comments_on, land, log_of, lost_runner, replies_on, say, shard
from tests.support.work import drain


@pytest.fixture
def pull(world):
    world.permissions[MAINTAINER] = "write"
    land(world)
    return world.add_pull(ago(hours=1), files=["torch/ops.py"])


@pytest.fixture
def running(world, pull, switch_on):
    """The head's one job, which runs until its status is cleared."""
    job = run_ci(world, pull, status="in_progress")
    switch_on(commands=["merge"])
    return job


def finish(job):
    job.status = None


def run_commands_only(pull):
    """Take the comments as a webhook would bring them, while nothing else has been read again."""
    repository = Repository.objects.get()
    for comment in writer_for(repository).comments(pull.number):
        comment_seen(repository, comment)
    while worker.run_next_work(Q(kind=WorkKind.COMMAND)):
        pass


def test_it_is_off_until_switched_on_and_then_points_to_the_teams_own_bot(world, pull, switch_on, ask):
    run_ci(world, pull)
    switch_on(commands=["rebase"], other_bot_commands=["merge: @landbot land"])
    assert ask(pull, "merge") == "Not merged: the command is switched off here. Use `@landbot land`."
    assert "`@gpu-hud rebase`" in ask(pull, "help")
    assert "merge" not in [line.split("`")[1].split()[1] for line in replies_on(pull)[-1].splitlines()[2:]]
    assert not pull.closed_at


@pytest.mark.slow
def test_it_waits_without_requests_and_names_the_excused_failures(world, github, pull, running, ask, poll, clock):
    lost_runner(world, running.run, prefix="linux-other", seconds=0)
    assert ask(pull, "merge") == ""
    assert "**Merge requested** by `sim-dev-02`" in comments_on(pull)[0]
    assert "has already asked" in ask(pull, "merge")
    github.requests.clear()
    clock.shift(timedelta(minutes=1))
    worker.run_next_work(Q(kind=WorkKind.COMMAND))
    assert github.requests == []

    finish(running)
    poll()
    poll()
    reply = replies_on(pull)[-1]
    assert reply.startswith(f"Merged `{pull.head.sha[:7]}` into `main` as `{pull.merge_commit.sha[:7]}`.")
    assert "1 failure did not block:\n\n- [`rocm / linux-other / test (default) 1/1`](" in reply
    assert [request.body for request in requests_to(github, "merge_pull")] == [
        {"sha": pull.head.sha, "merge_method": "squash"}
    ]


def test_nobody_without_the_right_merges_not_even_the_author(world, pull, running, ask, poll):
    refusal = "Not merged: that needs write permission here, which `{}` does not have."
    assert ask(pull, "merge", author=pull.author) == refusal.format(pull.author)
    ask(pull, "merge")
    del world.permissions[MAINTAINER]
    finish(running)
    poll()
    poll()
    assert replies_on(pull)[-1].strip() == refusal.format(MAINTAINER)
    assert not pull.closed_at


@pytest.mark.parametrize("change", ["edited", "deleted"])
def test_a_comment_that_changes_while_it_waits_merges_nothing(pull, running, ask, poll, change):
    ask(pull, "merge")
    if change == "edited":
        pull.comments[-1].updated_at = timezone.now()
    else:
        pull.comments.pop()
    finish(running)
    poll()
    poll()
    assert f"the command's comment was {change}" in replies_on(pull)[-1]
    assert not pull.closed_at


def test_a_command_edited_into_a_maintainers_comment_merges_nothing(world, pull, switch_on, poll, hooks, deliver):
    run_ci(world, pull)
    repository = switch_on(commands=["merge"])
    comment = say(world, pull, "Looks good", MAINTAINER)
    poll()
    comment.body, comment.updated_at = "@gpu-hud merge", timezone.now()
    deliver(hooks.comment(pull, list(writer_for(repository).comments(pull.number))[-1], "edited"))
    drain()
    assert replies_on(pull) == ["Not merged: the command's comment was edited. Ask in a new comment.\n"]


@pytest.mark.slow
def test_a_push_cancels_it_even_one_that_polling_finds_together_with_the_comment(
    world, pull, running, ask, poll, clock
):
    asked = pull.head
    ask(pull, "merge")
    world.push(pull, timezone.now())
    run_ci(world, pull)
    poll()
    assert f"was for `{asked.sha[:7]}`, and the push of `{pull.head.sha[:7]}` cancelled it" in replies_on(pull)[-1]

    say(world, pull, "@gpu-hud merge", MAINTAINER)
    clock.shift(timedelta(seconds=20))
    world.push(pull, timezone.now())
    run_ci(world, pull)
    poll()
    assert "may have been pushed after the request" in replies_on(pull)[-1]
    assert (
        ask(pull, f"merge {asked.sha[:7]}") == f"Not merged: the head is `{pull.head.sha[:7]}`, not `{asked.sha[:7]}`."
    )
    assert not pull.closed_at
    assert ask(pull, f"merge {pull.head.sha[:7]}").startswith("Merged")


def test_a_commit_that_ran_on_another_branch_cannot_be_slipped_in_after_the_request(
    world, pull, switch_on, poll, clock
):
    run_ci(world, pull)
    switch_on(commands=["merge"])
    other = world.add_commit(timezone.now(), branch="elsewhere", parents=[pull.head])
    shard(world, world.add_run(other, workflow="rocm", branch="elsewhere"), seconds=0)
    clock.shift(timedelta(seconds=5))
    say(world, pull, "@gpu-hud merge", MAINTAINER)
    clock.shift(timedelta(seconds=5))
    pull.heads.append(other)
    pull.edited_at = timezone.now()
    poll()
    assert "may have been pushed after the request" in replies_on(pull)[-1]


def test_a_push_just_before_the_request_to_merge_is_refused_by_github(world, github, pull, switch_on, ask, monkeypatch):
    run_ci(world, pull)
    switch_on(commands=["merge"])
    draw = github.faults.draw

    def push_first(route, faults):
        if route == "merge_pull":
            world.push(pull, timezone.now())
        return draw(route, faults)

    monkeypatch.setattr(github.faults, "draw", push_first)
    assert "cancelled it" in ask(pull, "merge")
    assert [request.status for request in requests_to(github, "merge_pull")] == [409]


@pytest.mark.parametrize("news", ["a re-run", "another workflow"])
def test_a_stale_pass_merges_nothing(world, pull, switch_on, poll, news):
    job = run_ci(world, pull)
    switch_on(commands=["merge"])
    if news == "a re-run":
        world.rerun(job.run, [job], timezone.now())[0].status = "in_progress"
    else:
        run = world.add_run(pull.head, workflow="build", pull=pull, at=timezone.now())
        world.add_job(run, "compile", conclusion="failure", seconds=0, log=log_of("ops.cpp:7:1: error: expected ';'"))
    say(world, pull, "@gpu-hud merge", MAINTAINER)
    run_commands_only(pull)
    assert BotCommand.objects.get().waits_for == "results"
    poll()
    poll()
    assert not pull.closed_at
    assert ("Not merged: [`build / compile`](" in "".join(replies_on(pull))) == (news == "another workflow")


def test_an_excuse_that_triage_is_about_to_revise_is_not_used(world, pull, switch_on, poll):
    lost_runner(world, world.add_run(pull.head, workflow="rocm", pull=pull))
    repository = switch_on(commands=["merge"])
    mark_for_triage(repository, Change.Kind.VERDICT, Job.objects.filter(failed=True).values_list("id", flat=True))
    say(world, pull, "@gpu-hud merge", MAINTAINER)
    run_commands_only(pull)
    assert (BotCommand.objects.get().waits_for, pull.closed_at) == ("triage", None)
    drain()
    poll()
    assert pull.merge_commit


def test_an_administrators_token_does_not_bypass_reviews_or_protection(world, github, pull, switch_on, ask):
    run_ci(world, pull)
    land(world, hours=0.5)
    switch_on(commands=["merge"])
    world.protections["main"] = Protection(checks=("GPU HUD", "licence"), approvals=1, up_to_date=True)
    world.checks.append(Check(pull.head.sha, "licence", "failure", ""))
    assert ask(pull, "merge").splitlines() == [
        "Not merged:",
        "",
        "- The branch must be up to date with `main`. Rebase it, then ask again.",
        "- An approving review is required.",
        "- The check `licence` failed, and branch protection requires it.",
    ]
    world.protections.clear()
    pull.reviews["sim-dev-03"] = "CHANGES_REQUESTED"
    assert ask(pull, "merge") == "Not merged: `sim-dev-03` requested changes."
    pull.draft = True
    assert ask(pull, "merge") == "Not merged: this pull request is a draft."
    assert ask(pull, 'merge -f "trust me"').startswith("Not merged: unrecognized arguments: `-f`. Usage:")
    assert requests_to(github, "merge_pull") == []


def test_a_check_outside_the_scope_is_waited_for_and_blocks(world, pull, sync, switch_on, ask, poll):
    run_ci(world, pull)
    lint = world.add_job(world.add_run(pull.head, workflow="lint", pull=pull), "flake8", status="in_progress")
    sync(workflows=["rocm"])
    switch_on(commands=["merge"])
    assert ask(pull, "merge") == ""
    lint.status, lint.conclusion = None, "failure"
    poll()
    assert replies_on(pull) == ["Not merged: the check `flake8` failed, and GPU HUD has no verdict for it.\n"]


def test_results_that_are_not_coming_end_the_wait(world, pull, switch_on, ask, poll):
    run_ci(world, pull, conclusion="cancelled")
    switch_on(commands=["merge"])
    assert ask(pull, "merge") == ""
    poll(minutes=11)
    assert replies_on(pull)[0].endswith("was cancelled or never finished.\n")


def test_cancel_wins_even_if_polling_has_not_found_it_when_the_results_come(world, pull, running, ask, poll, clock):
    assert ask(pull, "cancel") == "Nothing was cancelled: no merge or cherry-pick is waiting."
    ask(pull, "merge")
    assert "is not the author" in ask(pull, "cancel", author="sim-dev-07")
    finish(running)
    queue.requeue([poll_work(Repository.objects.get())])
    while worker.run_next_work(~Q(kind=WorkKind.COMMAND)):
        pass
    say(world, pull, "@gpu-hud cancel", pull.author)
    clock.shift(timedelta(seconds=30))
    drain()
    poll()
    assert replies_on(pull)[2:] == ["Cancelled `merge` by `sim-dev-02`.\n"]
    assert not pull.closed_at
    assert "Merge requested" not in comments_on(pull)[0]


def test_the_merge_queue_is_used_once_although_the_answer_was_lost(world, github, pull, switch_on, ask, poll):
    run_ci(world, pull)
    switch_on(commands=["merge"])
    world.protections["main"] = Protection(merge_queue=True)
    # The first request reads the merge status, and the second enqueues.
    github.faults.script("graphql", None, 1)
    github.fail("graphql", "answer_lost")
    ask(pull, "merge")
    poll()
    assert replies_on(pull) == [f"Added `{pull.head.sha[:7]}` to the merge queue of `main`.\n"]
    assert [request.body["operationName"] for request in requests_to(github, "graphql")].count("Enqueue") == 1
    assert (bool(pull.queue_branch), pull.closed_at) == (True, None)
    assert ask(pull, "cancel") == "Removed this pull request from the merge queue."
    assert not pull.queue_branch


def test_a_new_failure_is_named_without_waiting_for_the_rest(world, pull, running, ask):
    run_ci(world, pull, fails={ADD: NOT_CLOSE}, prefix="linux-rocm", number=2, of=2)
    ask(pull, "drci")
    reply = ask(pull, "merge")
    assert reply.startswith(f"Not merged: `{ADD}` failed in [`rocm / linux-rocm / test (default) 2/2`]")
    assert reply.endswith("(new).")
