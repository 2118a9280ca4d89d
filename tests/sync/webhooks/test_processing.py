"""Webhooks lead to what polling would have stored, in any order and with few requests."""

import random
from datetime import timedelta

import pytest
from django.db.models import Q
from django.utils import timezone

from hud.bot.services.settings import save_bot_settings
from hud.ci.models import Job, PullRequest, Run, TrunkCommit
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.models import Budget
from hud.github.services.budget import budget_of
from hud.github.services.client import github_for
from hud.simulator.formats import job_log
from hud.site import worker
from hud.sync.models import Delivery
from hud.triage.models import Waiver
from tests.support.clock import ago
from tests.support.work import drain


@pytest.fixture
def run(world):
    return world.add_run(world.add_commit(ago(hours=2)))


def process():
    """Only the webhooks, and none of the work that follows from them."""
    while worker.run_next_work(Q(kind=WorkKind.WEBHOOKS)):
        pass
    assert not Work.objects.exclude(error="").exists()


def as_of(github, moment, make, *arguments):
    clock = github.clock
    github.clock = lambda: moment
    try:
        return make(*arguments)
    finally:
        github.clock = clock


def new_run(world, github, **options):
    github.requests.clear()
    return world.add_run(world.add_commit(ago(hours=1)), **options)


def stored_jobs():
    return sorted(Job.objects.values_list("name", "attempt", "status", "conclusion"))


@pytest.mark.parametrize("seed", range(4))
def test_any_order_and_any_repeats_give_the_same_jobs_without_a_request(world, github, sync, hooks, deliver, seed):
    sync()
    run = new_run(world, github)
    job = world.add_job(run, "build", started_at=ago(minutes=50), seconds=600)
    moments = ago(minutes=55), ago(minutes=45), ago(minutes=5)
    webhooks = [as_of(github, at, *what) for at in moments for what in ((hooks.job, job), (hooks.run, run))] * 2
    random.Random(seed).shuffle(webhooks)
    for webhook in webhooks:
        deliver(webhook)
        process()
    assert (stored_jobs(), Run.objects.get().conclusion) == ([("build", 1, "completed", "success")], "success")
    assert (Job.objects.get().queue_seconds, github.requests, Delivery.objects.count()) == (600, [], 0)


def test_a_late_queued_does_not_put_a_running_job_back(world, github, sync, hooks, deliver, run):
    job = world.add_job(run, started_at=ago(minutes=50), seconds=7200)
    sync()
    deliver(as_of(github, ago(minutes=55), hooks.job, job))
    process()
    assert Job.objects.get().status == "in_progress"


def test_a_job_waits_for_its_run_and_then_asks_for_it(world, github, sync, hooks, deliver, time_machine):
    sync()
    deliver(hooks.job(world.add_job(new_run(world, github), "build")))
    process()
    assert (stored_jobs(), github.requests, Delivery.objects.count()) == ([], [], 1)
    time_machine.move_to(timezone.now() + timedelta(seconds=16))
    process()
    assert (len(stored_jobs()), [request.route for request in github.requests]) == (1, ["run"])


def test_a_failed_job_is_explained_without_waiting_for_its_run(world, github, sync, hooks, deliver):
    sync()
    log = job_log("KeyError: 'x'", exit_code=1)
    deliver(hooks.job(world.add_job(new_run(world, github), conclusion="failure", log=log)))
    drain()
    assert Job.objects.get().failures.get().text == "KeyError: 'x'"


def test_copies_in_a_rerun_are_not_new_jobs_even_when_they_come_first(world, github, sync, hooks, deliver):
    sync()
    run = new_run(world, github)
    world.add_job(run, "build")
    world.rerun(run, [world.add_job(run, "test", conclusion="failure")], ago(minutes=30))
    for webhook in [hooks.run(run), *map(hooks.job, reversed(run.jobs))]:
        deliver(webhook)
        process()
    expected = [("build", 1, "success"), ("test", 1, "failure"), ("test", 2, "success")]
    assert sorted(Job.objects.values_list("name", "attempt", "conclusion")) == expected


def test_a_copy_that_was_announced_as_queued_goes_when_the_run_is_listed(world, github, sync, hooks, deliver, run):
    world.add_job(run, "build")
    failed = world.add_job(run, "test", conclusion="failure")
    sync()
    world.rerun(run, [failed], ago(minutes=30))
    copy = {"id": run.jobs[2].id, "run_id": run.id, "run_attempt": 2, "name": "build", "status": "queued"}
    deliver(hooks.run(run), hooks.other("workflow_job", workflow_job=copy | {"created_at": ago(minutes=30)}))
    process()
    assert ("build", 2, "queued", None) in stored_jobs()
    drain()
    assert [job[:2] for job in stored_jobs()] == [("build", 1), ("test", 1), ("test", 2)]


def test_what_is_outside_the_scope_is_neither_stored_nor_asked_for(world, github, sync, hooks, deliver):
    sync(workflows=["rocm-mi200.yml"], jobs=["test*"])
    outside = new_run(world, github, workflow="docs")
    inside = new_run(world, github, workflow="ROCm MI200")
    for run in (outside, inside):
        jobs = [world.add_job(run, name, conclusion="failure") for name in ("lint", "test")]
        for webhook in (hooks.run(run), *map(hooks.job, jobs)):
            deliver(webhook)
            process()
    assert (Run.objects.get().ignored_job_ids, Job.objects.get().id) == ([jobs[0].id], jobs[1].id)
    assert (github.requests, Delivery.objects.count()) == ([], 0)


def test_polling_finds_the_job_whose_webhook_was_lost(world, github, sync, hooks, deliver):
    sync()
    run = new_run(world, github)
    delivered, _ = (world.add_job(run, name) for name in ("delivered", "lost"))
    deliver(hooks.run(run), hooks.job(delivered))
    process()
    sync()
    assert [name for name, *_ in stored_jobs()] == ["delivered", "lost"]


def test_webhooks_go_before_a_backlog_and_while_the_budget_is_spent(world, github, sync, hooks, deliver):
    repository = sync()
    queue.enqueue([queue.new_work(repository, WorkKind.PULLS, "", Priority.LISTING, needs_github=False)])
    budget_of(None).pause(timezone.now() + timedelta(hours=1))
    deliver(hooks.run(new_run(world, github)))
    worker.run_next_work()
    assert (Run.objects.count(), Budget.objects.get().paused_until is not None) == (1, True)


def test_a_late_webhook_does_not_undo_a_push(world, github, sync, hooks, deliver):
    sync()
    pull = world.add_pull(ago(hours=2))
    opened = hooks.pull(pull, "opened")
    head = world.push(pull, ago(hours=1))
    deliver(hooks.pull(pull), opened)
    process()
    assert PullRequest.objects.get().head_sha == head.sha


def test_a_command_that_is_delivered_twice_is_answered_once(world, github, sync, hooks, deliver):
    pull = world.add_pull(ago(hours=2))
    repository = sync()
    handle = save_bot_settings(repository, mode="on").handle
    drain()
    world.add_comment(pull, timezone.now(), f"@{handle} help")
    (comment,) = github_for(repository).transport.get(f"/repos/{world.name}/issues/{pull.number}/comments").json()
    for _ in range(2):
        deliver(hooks.comment(pull, comment))
        drain()
    assert [comment.author for comment in pull.comments] == ["sim-dev-01", "sim-operator"]


def test_only_a_push_to_trunk_lists_commits(world, github, sync, hooks, deliver):
    sync()
    commit = world.add_commit(ago(hours=1))
    github.requests.clear()
    deliver(*(hooks.other("push", ref=f"refs/{ref}") for ref in ("heads/topic", "tags/main", "heads/main")))
    drain()
    assert (TrunkCommit.objects.get().commit.sha, len(github.requests)) == (commit.sha, 1)


def test_only_an_issue_that_waives_something_is_worth_a_request(world, github, sync, hooks, deliver):
    sync()
    github.requests.clear()
    deliver(hooks.issue(world.add_issue(ago(seconds=2), "It is slow")))
    drain()
    assert github.requests == []
    deliver(hooks.issue(world.add_issue(ago(seconds=1), "DISABLED test_x (__main__.TestNN)")))
    drain()
    assert Waiver.objects.get().test == "TestNN::test_x"


def test_a_repository_that_turns_private_is_hidden_at_once(world, sync, hooks, deliver):
    sync()
    world.private = True
    deliver(hooks.other("repository", action="privatized"))
    process()
    assert Repository.objects.get().private


def test_open_pages_can_tell_that_something_changed(world, github, sync, hooks, deliver, client):
    sync()
    before = client.get("/repos/example/torch/revision").text
    assert f'data-revision="{before}"' in client.get("/repos/example/torch/jobs").text
    deliver(hooks.run(new_run(world, github)))
    process()
    assert int(client.get("/repos/example/torch/revision").text) > int(before)
    Repository.objects.update(private=True)
    assert client.get("/repos/example/torch/revision").status_code == 404
