"""The check on a merge queue's commits, which needs none of the commands."""

import pytest
from django.utils import timezone

from hud.simulator import merging
from tests.bot.git_helpers import run_ci
from tests.support.clock import ago
from tests.support.pull_requests import ADD, CONV, LANE, NOT_CLOSE, headline_on, land, shard
from tests.support.work import drain

BROKEN = {CONV: "KeyError: 'stride'"}


@pytest.fixture
def pull(world):
    land(world)
    pull = world.add_pull(ago(minutes=50), files=["torch/ops.py"])
    run_ci(world, pull)
    return pull


def enqueue(world, pull, workflow="rocm"):
    commit = merging.enqueue_pull(world, pull, timezone.now())
    return commit, workflow and world.add_run(commit, workflow=workflow, event="merge_group", branch=pull.queue_branch)


def checks_on(world, commit):
    return [(check.state, check.title) for check in world.checks if check.sha == commit.sha]


@pytest.mark.slow
def test_a_group_is_judged_against_the_trunk_that_it_was_made_from(world, pull, switch_on, poll, client):
    for hours in (0.6, 0.5):
        land(world, hours, fails=BROKEN)
    switch_on()
    first, run = enqueue(world, pull)
    job = shard(world, run, fails=BROKEN, status="in_progress")
    poll()
    assert checks_on(world, first)[-1] == ("pending", "Results are pending")
    job.status = None
    poll()
    assert checks_on(world, first)[-1] == ("success", "Nothing blocks; 1 failure is unrelated")

    merging.dequeue_pull(world, pull)
    second, run = enqueue(world, pull)
    shard(world, run, fails=BROKEN | {ADD: NOT_CLOSE})
    poll()
    assert checks_on(world, second)[-1] == ("failure", "1 failure needs your attention; 1 is unrelated")
    assert checks_on(world, pull.head) == [("success", "No failures")]
    assert headline_on(pull) == "✅ No failures"
    assert "Merge queue" in client.get("/example/torch/pull/1").text


def test_a_webhook_brings_the_check_before_any_poll(world, pull, switch_on, hooks, deliver):
    switch_on()
    commit, run = enqueue(world, pull)
    job = shard(world, run, seconds=0)
    deliver(hooks.run(run), hooks.job(job))
    drain()
    assert checks_on(world, commit)[-1] == ("success", "No failures")


@pytest.mark.parametrize("workflow", [None, "lint"])
def test_a_required_lane_that_runs_only_on_the_head_does_not_time_the_queue_out(world, pull, switch_on, poll, workflow):
    switch_on(required_lanes=[LANE])
    commit, run = enqueue(world, pull, workflow)
    if run:
        world.add_job(run, "flake8")
    poll()
    assert {state for state, _ in checks_on(world, commit)} == {"pending"}
    poll(minutes=5)
    assert checks_on(world, commit)[-1][0] == "success"
