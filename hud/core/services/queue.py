"""The work queue. It lives in the database; the broker only notifies the workers."""

import functools
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.work import BACKFILL_PENALTY, OUT_OF_FOCUS_PENALTY, Priority, WorkKind
from hud.core.queries import sql

RECENT = timedelta(days=1)
LEASE = timedelta(seconds=20)
CLAIM_TRIES = 5
ALL_WORK = Q()
INTERRUPTED_ERROR = "the worker stopped partway"
REFRESHED_FIELDS = [
    "payload",
    "priority",
    "happened_at",
    "needs_github",
    "due_at",
    "stamp",
    "set_aside",
    "error",
]
NOW_PLACEHOLDER = object()
LEASE_SQL = """UPDATE "hud_work" SET leased_until = %s, leased_by = %s, tries = %s, error = %s
    WHERE id = %s AND stamp = %s AND tries = %s AND (leased_until = %s OR (leased_until IS NULL AND %s))"""
REPOSITORY_SQL = "SELECT * FROM hud_repository WHERE id = %s"
FINISH_SQL = 'DELETE FROM "hud_work" WHERE id = %s AND stamp = %s AND leased_by = %s'
COUNT_DONE_SQL = "UPDATE hud_repository SET work_done = work_done + %s, revision = revision + 1 WHERE id = %s"


def new_work(
    repository: Repository,
    kind: WorkKind,
    key: object,
    priority: Priority,
    happened_at: datetime | None = None,
    *,
    in_focus: bool = True,
    delay: timedelta = timedelta(),
    **fields: Any,
) -> Work:
    """Build an unsaved work item, to pass to `enqueue` or `requeue`.

    Its priority is lowered if it concerns something older than a day, or jobs outside the focus.
    """
    now = timezone.now()
    happened_at = happened_at or now
    rank = priority + (BACKFILL_PENALTY if now - happened_at > RECENT else 0)
    if not in_focus and Priority.JOB_LIST <= priority <= Priority.FAILED_OTHER_JOB:
        rank += OUT_OF_FOCUS_PENALTY
    return Work(
        repository=repository,
        kind=kind,
        key=str(key),
        priority=rank,
        happened_at=happened_at,
        due_at=now + delay,
        stamp=secrets.randbits(63),
        **fields,
    )


def enqueue(work: Iterable[Work]) -> None:
    """Queue work that is needed once. Any that is queued already stays as it is."""
    Work.objects.bulk_create(_distinct(work), ignore_conflicts=True)


def requeue(work: Iterable[Work]) -> None:
    """Queue work that must start from now on, even if a worker is already doing it."""
    unique = ["repository", "kind", "key"]
    Work.objects.bulk_create(
        _distinct(work), update_conflicts=True, unique_fields=unique, update_fields=REFRESHED_FIELDS
    )


def _distinct(work: Iterable[Work]) -> list[Work]:
    """Keep the most urgent item of each kind and key, and none that needs GitHub for a local repository.

    They are sorted, so that two writers lock rows in the same order.
    """
    possible = (item for item in work if not (item.needs_github and item.repository.local))
    chosen = {(item.kind, item.key): item for item in sorted(possible, key=lambda item: -item.priority)}
    return [chosen[key] for key in sorted(chosen)]


def due_work(now: datetime | RawSQL) -> QuerySet[Work]:
    """Return the items that a worker may start: due, not leased, and not failed permanently."""
    return Work.objects.filter(Q(leased_until=None) | Q(leased_until__lt=now), set_aside=False, due_at__lte=now)


def seconds_until_due(within: timedelta, among: Q = ALL_WORK) -> float | None:
    """Return the seconds until the next postponed item is due, or None if that is not `within` this time."""
    now = timezone.now()
    soon = Work.objects.filter(among, set_aside=False, due_at__gt=now, due_at__lte=now + within)
    due_at = soon.order_by("due_at").values_list("due_at", flat=True).first()
    return (due_at - now).total_seconds() if due_at else None


def claim(allowed: Q) -> Work | None:
    """Lease the most urgent item that is due, if any.

    On PostgreSQL workers skip each other's locked rows. On SQLite the update is conditional, so only one gets an item.
    """
    for _ in range(CLAIM_TRIES):
        # SQLite's transaction would take the write lock even when nothing is due.
        with transaction.atomic() if connection.features.has_select_for_update else nullcontext():
            work = _most_urgent(allowed)
            if work is None:
                return None
            # Being queued again clears the error, and with it the failed tries, but not those that were cut off.
            error = work.error
            if work.leased_by or (work.leased_until and not error):
                error = INTERRUPTED_ERROR
            # The try counts from now, so that work which kills its worker is given up in the end.
            if _lease(work, work.tries + 1 if error else 1, error):
                [work.repository] = Repository.objects.raw(REPOSITORY_SQL, [work.repository_id])
                return work
    return None


def _most_urgent(allowed: Q) -> Work | None:
    """Return the most urgent item that is due, and on PostgreSQL lock it."""
    query, values = _most_urgent_sql(allowed)
    now = timezone.now()
    return next(iter(Work.objects.raw(query, [now if value is NOW_PLACEHOLDER else value for value in values])), None)


@functools.lru_cache(maxsize=32)
def _most_urgent_sql(allowed: Q) -> tuple[str, tuple[Any, ...]]:
    """Return the query of `_most_urgent`. It is cached, since a worker asks with the same condition again and again."""
    due = due_work(RawSQL("%s", [NOW_PLACEHOLDER])).filter(allowed).select_for_update(skip_locked=True, of=["self"])
    query, values = due.order_by("priority", "-happened_at")[:1].query.get_compiler(due.db, elide_empty=False).as_sql()
    return query, tuple(values)


@contextmanager
def batched_with(work: Work, among: Q, limit: int) -> Iterator[list[str]]:
    """Lease more items like a running one for the block, and yield their keys, the most urgent first.

    Those that the block does not pass to `finish_batched` are released. Items that have failed before run on their own.
    """
    alike = {name: getattr(work, name) for name in ("repository_id", "kind", "priority", "needs_github")}
    with transaction.atomic():
        due = due_work(timezone.now()).filter(among, error="", leased_until=None, **alike)
        newest = due.select_for_update(skip_locked=True, of=["self"]).order_by("-happened_at")
        keys = list(newest.values_list("key", flat=True)[:limit])
        batch = Work.objects.filter(repository_id=work.repository_id, kind=work.kind, key__in=keys)
        batch.update(leased_by=work.leased_by, leased_until=timezone.now() + LEASE)
    try:
        yield keys
    finally:
        batch.filter(leased_by=work.leased_by).update(leased_by=None, leased_until=None)


def finish_batched(work: Work, keys: Collection[str]) -> None:
    """Delete the finished items of a batch, and count them as done."""
    batch = Work.objects.filter(repository_id=work.repository_id, kind=work.kind, key__in=keys)
    deleted, _ = batch.filter(leased_by=work.leased_by).delete()
    if deleted:
        count_done(work, deleted)


def count_done(work: Work, items: int = 1) -> None:
    """Add finished items to their repository's progress, and raise its revision, since pages may have changed."""
    sql.write(COUNT_DONE_SQL, items, work.repository_id)


@contextmanager
def borrowed(new: Work) -> Iterator[Work | None]:
    """Lease the item of this kind and key for the block, so that no worker runs it meanwhile. Yield None if one does.

    An item that was queued stays queued. Otherwise `new` is stored for the time of the block.
    """
    enqueue([new])
    free = Work.objects.exclude(leased_until__gte=timezone.now(), leased_by__isnull=False)
    work = free.filter(repository=new.repository, kind=new.kind, key=new.key).first()
    if not (work and _lease(work, work.tries, work.error)):
        yield None
        return
    try:
        yield work
    finally:
        _owned(work).filter(stamp=new.stamp).delete()
        release(work)


def _lease(work: Work, tries: int, error: str) -> bool:
    """Give the item a new owner and these values, unless it has changed since it was read. Return whether it did."""
    values = (timezone.now() + LEASE, 1 + secrets.randbits(62), tries, error)
    as_read = (work.pk, work.stamp, work.tries, work.leased_until, work.leased_until is None)
    if not sql.write(LEASE_SQL, *values, *as_read):
        return False
    work.leased_until, work.leased_by, work.tries, work.error = values
    return True


def _owned(work: Work) -> QuerySet[Work]:
    """Select the item's row, unless its lease has ended or passed to another worker."""
    return Work.objects.filter(pk=work.pk, leased_by=work.leased_by)


def renew(work: Work) -> bool:
    """Extend the lease of the item and of its batch, and return whether this worker still has it."""
    until = timezone.now() + LEASE
    renewed = bool(_owned(work).exclude(leased_by=None).update(leased_until=until))
    if renewed:
        batch = Work.objects.filter(priority=work.priority, kind=work.kind, leased_by=work.leased_by)
        batch.exclude(pk=work.pk).update(leased_until=until)
    return renewed


def finish(work: Work) -> None:
    """Delete a finished item, or release it if it was queued again while it ran."""
    if not sql.write(FINISH_SQL, work.pk, work.stamp, work.leased_by):
        release(work)


def postpone(work: Work, delay: timedelta) -> None:
    """Make a running item run again after `delay`. If it has been queued again meanwhile, it runs at once."""
    row = _owned(work).filter(stamp=work.stamp)
    row.update(due_at=timezone.now() + delay, stamp=secrets.randbits(63), tries=0, error="")


def release(work: Work, **changes: Any) -> None:
    """End the item's lease and apply `changes`, which are dropped if it has been queued again meanwhile."""
    row = _owned(work)
    if not row.filter(stamp=work.stamp).update(leased_until=None, leased_by=None, **changes):
        row.update(leased_until=None, leased_by=None, tries=0, error="")


def abandon(work: Work, error: str, retry_at: datetime | None) -> None:
    """End a try that was cut off. Without `retry_at` the item fails permanently.

    Unlike after `release`, the try counts even if the item is queued again, which a lease without an owner records.
    """
    row = _owned(work)
    row.update(
        leased_by=None, leased_until=retry_at, due_at=retry_at or work.due_at, set_aside=not retry_at, error=error
    )


def retry_now(repository: Repository) -> None:
    """Make all of the repository's work due, including what is postponed or has failed permanently."""
    Work.objects.filter(repository=repository).update(set_aside=False, tries=0, error="", due_at=timezone.now())
