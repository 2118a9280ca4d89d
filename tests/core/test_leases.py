"""A worker that has lost its lease changes nothing, and one that hangs is stopped."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
import time_machine
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import leases, queue, time_limits
from hud.site import worker

on_postgres = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time")


@pytest.fixture
def new(db):
    repository = Repository.objects.create(full_name="a/b", slug="a/b", since=timezone.now())

    def new(key=""):
        return queue.new_work(repository, WorkKind.PULLS, key, Priority.PULL, needs_github=False)

    queue.enqueue([new()])
    return new


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def in_another_connection(function):
    def call():
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        return pool.submit(call).result()


@pytest.mark.parametrize(
    "late_call",
    [
        queue.renew,
        queue.finish,
        queue.release,
        lambda work: queue.release(work, set_aside=True, error="late"),
        lambda work: queue.postpone(work, timedelta(hours=1)),
        lambda work: queue.abandon(work, "late", None),
    ],
)
def test_an_overtaken_worker_leaves_its_successors_lease_alone(new, late_call):
    stalled = queue.claim(Q())
    with later(minutes=1):
        queue.claim(Q())
        before = Work.objects.values().get()
        assert not late_call(stalled)
        assert Work.objects.values().get() == before
        assert queue.claim(Q()) is None


@pytest.mark.parametrize("successor_is_done", [False, True])
def test_an_overtaken_worker_stores_nothing(new, successor_is_done):
    stalled = queue.claim(Q())
    with later(minutes=1):
        successor = queue.claim(Q())
    if successor_is_done:
        queue.finish(successor)
    with leases.renewing_lease(stalled), pytest.raises(leases.LeaseLostError), transaction.atomic():
        Repository.objects.update(default_branch="stale")
    assert Repository.objects.get().default_branch != "stale"


def test_a_lease_that_ran_out_still_counts_until_it_is_taken_over(new):
    work = queue.claim(Q())
    with later(minutes=1), leases.renewing_lease(work):
        assert Repository.objects.update(default_branch="slow") == 1


@on_postgres
@pytest.mark.django_db(transaction=True)
def test_an_item_is_skipped_while_its_workers_transaction_is_open(new):
    work = queue.claim(Q())
    queue.enqueue([new("other")])
    Work.objects.filter(pk=work.pk).update(priority=0)
    with later(minutes=1):
        with leases.renewing_lease(work), transaction.atomic():
            Repository.objects.update(default_branch="slow")
            assert in_another_connection(lambda: queue.claim(Q())).key == "other"
        assert queue.claim(Q()).pk == work.pk


def test_a_hung_handler_is_retried_and_then_shown_as_failed_however_often_it_is_asked_for(
    new, settings, monkeypatch, client
):
    def hang(work):
        queue.requeue([new()])
        try:
            time.sleep(60)
        except Exception:
            pytest.fail("a handler could swallow the interrupt")

    settings.HUD_WORK_TIMEOUT_SECONDS = 0.3
    monkeypatch.setitem(worker.HANDLERS, WorkKind.PULLS, hang)
    set_aside = []
    for minutes in range(3):
        with later(minutes=minutes):
            assert [worker.run_next_work(), worker.run_next_work()] == [True, False]
        set_aside.append(Work.objects.get().set_aside)
    assert set_aside == [False, False, True]
    Repository.objects.update(private=False)
    assert "exceeded the time limit of" in client.get("/repos/a/b/status").text


def test_an_interrupt_that_is_lost_is_repeated(monkeypatch):
    def hang():
        with suppress(time_limits.TimeLimitError):
            time.sleep(20)
        time.sleep(20)

    monkeypatch.setattr(time_limits, "REPEAT_INTERRUPT_SECONDS", 0.5)
    with pytest.raises(time_limits.TimeLimitError), time_limits.interrupted_after(0.1):
        hang()


@on_postgres
@pytest.mark.django_db(transaction=True)
def test_a_hung_query_is_cancelled(new, settings, monkeypatch):
    settings.HUD_WORK_TIMEOUT_SECONDS = 0.3
    monkeypatch.setitem(worker.HANDLERS, WorkKind.PULLS, lambda _: connection.cursor().execute("SELECT pg_sleep(60)"))
    worker.run_next_work()
    assert "time limit" in Work.objects.get().error
    with connection.cursor() as cursor:
        assert not cursor.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'").fetchall()


@pytest.mark.slow
def test_past_the_time_limit_neither_lease_nor_heartbeat_is_renewed(new, settings, monkeypatch):
    renewed = []
    settings.HUD_WORK_TIMEOUT_SECONDS = 1e-6
    monkeypatch.setattr(queue, "LEASE", timedelta(seconds=0.06))
    monkeypatch.setattr(leases, "_renew", renewed.append)
    with leases.renewing_lease(queue.claim(Q())):
        while not leases._current.get().has_exit_timer:
            time.sleep(0.01)
        time.sleep(0.1)
    assert renewed == []


@pytest.mark.parametrize("key", ["", "not queued"])
def test_a_borrowed_item_has_one_owner_and_stays_queued_only_if_it_was(new, key):
    with queue.borrowed(new(key)) as work, queue.borrowed(new(key)) as second:
        assert (work.key, second, queue.claim(Q(key=key))) == (key, None, None)
    assert [work.key for work in queue.due_work(timezone.now())] == [""]
