from datetime import timedelta
from queue import SimpleQueue

import pytest
import time_machine
from django.db.models import Q
from django.utils import timezone

from hud.ci.models import Failure, Job, Report
from hud.core.models import Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import leases, queue
from hud.github.models import Budget
from hud.simulator.formats import job_log
from hud.site import worker
from hud.site.worker import HANDLERS
from hud.sync.services.repositories import add_repository, request_sync
from tests.support.clock import ago
from tests.support.histories import MI300, add_report, add_shard, requests_to, trunk_run
from tests.support.work import drain


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def add_failure(world, run, **options):
    job = add_shard(world, run, conclusion="failure", log=job_log("KeyError: 'x'", exit_code=1), **options)
    add_report(world, job, "test_nn.py::TestNN::test_a")
    return job


def test_requests_are_spent_in_the_designed_order(world, github, sync):
    old = add_failure(world, trunk_run(world, 72, workflow="rocm-mi200"))
    trunk = add_failure(world, trunk_run(world, 9, workflow="rocm-mi200"))
    pull = world.add_pull(ago(hours=8))
    on_pull = add_failure(world, world.add_run(pull.head, pull=pull, workflow="rocm-mi200"))
    passed = add_shard(world, trunk_run(world, 3, workflow="rocm-mi200"), log=job_log("ok"))
    unfocused = add_failure(world, trunk_run(world, 2, workflow="rocm-mi300"), pool=MI300)
    sync(focus=["mi200"])
    order = [int(request.path.split("/")[-2]) for request in requests_to(github, "log")]
    assert order == [trunk.id, on_pull.id, unfocused.id, passed.id, old.id]


@pytest.mark.parametrize("fault", ["bad_gateway", "dropped", "truncated", "secondary_limit"])
def test_a_passing_fault_costs_only_time(world, github, sync, fault):
    add_failure(world, trunk_run(world))
    downloads = ("log_blob", "artifact_blob") if fault == "truncated" else ("log", "artifact_zip")
    for route in ("runs", "jobs", *downloads):
        github.fail(route, fault, times=4)
    sync()
    for minutes in range(1, 21):
        with later(minutes=minutes):
            drain()
    assert github.faults.waiting == 0
    assert (Failure.objects.get().text, Report.objects.get().passed, Work.objects.count()) == ("KeyError: 'x'", 1, 0)


def test_a_secondary_limit_without_a_time_pauses_everything_for_a_minute(world, github, sync):
    add_failure(world, trunk_run(world))
    github.fail("jobs", "secondary_limit_without_retry_after")
    sync()
    sent = len(github.requests)
    with later(seconds=45):
        drain()
    assert len(github.requests) == sent
    with later(seconds=75):
        drain()
    assert Job.objects.count() == 1


@pytest.mark.slow
def test_the_tokens_owner_keeps_a_share_of_each_hour(world, github, sync):
    github.budget.limit = 30
    for minutes in range(12):
        add_failure(world, trunk_run(world, 3 - minutes / 60))
    sync()
    assert (Budget.objects.get().remaining, Work.objects.exists()) == (6, True)
    for hours in (1, 2, 3):
        with later(hours=hours, minutes=hours):
            drain()
    assert (Failure.objects.count(), Work.objects.count()) == (12, 0)
    assert 403 not in {request.status for request in github.requests}


@pytest.mark.slow
def test_the_backfill_leaves_room_for_what_happens_next(world, github, sync):
    github.budget.limit = 60
    for hours in range(70, 50, -1):
        add_failure(world, trunk_run(world, hours))
    sync()
    new = add_failure(world, trunk_run(world, 1))
    sync()
    assert Failure.objects.filter(job_id=new.id).exists()
    assert Failure.objects.count() < 21


def test_a_refusal_fails_permanently_with_its_cause_until_the_next_sync(world, github, sync):
    add_failure(world, trunk_run(world))
    github.fail("log", "forbidden")
    sync()
    work = Work.objects.get()
    assert (work.kind, work.set_aside, "403" in work.error) == ("log", True, True)
    sync()
    assert Failure.objects.count() == 1


def test_downloads_wait_for_free_disk(world, sync, settings):
    add_failure(world, trunk_run(world))
    settings.HUD_MIN_FREE_BYTES = 2**60
    with pytest.raises(worker.BlockedError, match="downloads are paused"):
        sync()
    settings.HUD_MIN_FREE_BYTES = 0
    sync()
    assert Failure.objects.count() == 1


def test_a_revoked_token_blocks_the_work_without_using_up_its_tries(db, world, github):
    request_sync(add_repository(world.name), ago(days=1))
    github.logins.clear()
    with pytest.raises(worker.BlockedError, match="refused the token"):
        drain()
    assert (Work.objects.get().tries, "refused the token" in Budget.objects.get().problem) == (0, True)


@pytest.fixture
def queued(db, world, github):
    repository = add_repository(world.name)

    def new():
        return queue.new_work(repository, WorkKind.PULLS, "", Priority.PULL)

    queue.enqueue([new()])
    return new


def test_leased_work_is_taken_over_only_when_the_lease_ends(queued):
    first = queue.claim(Q())
    assert queue.claim(Q()) is None
    with later(minutes=2):
        assert queue.claim(Q()).pk == first.pk


@pytest.mark.slow
def test_the_lease_of_long_work_is_renewed(queued, monkeypatch):
    renewed = SimpleQueue()
    monkeypatch.setattr(queue, "LEASE", timedelta(seconds=0.1))
    monkeypatch.setattr(leases, "_renew", renewed.put)
    kinds = []
    monkeypatch.setitem(HANDLERS, WorkKind.PULLS, lambda work: kinds.extend(renewed.get(timeout=60).kind for _ in "12"))
    drain()
    assert kinds == [WorkKind.PULLS] * 2


@pytest.mark.slow
def test_a_renewal_that_fails_does_not_end_the_renewing(queued, monkeypatch):
    tried = SimpleQueue()
    monkeypatch.setattr(queue, "LEASE", timedelta(seconds=0.1))
    monkeypatch.setattr(queue, "renew", lambda work: tried.put(work) or 1 / 0)
    with leases.renewing_lease(work := queue.claim(Q())):
        assert [tried.get(timeout=60) for _ in range(2)] == [work, work]


def test_work_that_is_asked_for_again_while_it_runs_is_done_again(queued):
    running = queue.claim(Q())
    queue.requeue([queued()])
    assert queue.claim(Q()) is None
    queue.finish(running)
    assert queue.claim(Q()).pk == running.pk


def test_work_that_kills_its_worker_every_time_is_given_up(queued):
    for death in range(8):
        with later(minutes=2 * death):
            queue.claim(Q())
    with later(hours=1):
        worker.run_next_work()
    assert Work.objects.values_list("set_aside", "error").get() == (True, "the worker died on every try")


def test_a_bug_is_recorded_and_given_up_after_three_tries(queued, monkeypatch):
    monkeypatch.setitem(HANDLERS, WorkKind.PULLS, lambda work: 1 / 0)
    for minutes in range(3):
        with later(minutes=minutes):
            worker.run_next_work()
    assert Work.objects.values_list("set_aside", "error").get() == (True, "ZeroDivisionError: division by zero")
