"""The queue of work. It lives in the database; the broker only wakes the workers."""

import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.work import BACKFILL_PENALTY, OUT_OF_FOCUS_PENALTY, Priority, WorkKind

RECENT = timedelta(days=1)
LEASE = timedelta(seconds=20)
CLAIM_TRIES = 5
ALL_WORK = Q()
INTERRUPTED_ERROR = "its worker stopped in the middle of it"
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
    """Queue work that must start after this moment, even if a worker is doing it now."""
    unique = ["repository", "kind", "key"]
    Work.objects.bulk_create(
        _distinct(work), update_conflicts=True, unique_fields=unique, update_fields=REFRESHED_FIELDS
    )


def _distinct(work: Iterable[Work]) -> list[Work]:
    """The most urgent of each, sorted so that two writers lock rows in the same order."""
    possible = (item for item in work if not (item.needs_github and item.repository.local))
    chosen = {(item.kind, item.key): item for item in sorted(possible, key=lambda item: -item.priority)}
    return [chosen[key] for key in sorted(chosen)]


def due_work(now: datetime) -> QuerySet[Work]:
    return Work.objects.filter(Q(leased_until=None) | Q(leased_until__lt=now), set_aside=False, due_at__lte=now)


def seconds_until_due(within: timedelta, among: Q = ALL_WORK) -> float | None:
    """Until the next piece that was put off becomes due, if that is soon."""
    now = timezone.now()
    soon = Work.objects.filter(among, set_aside=False, due_at__gt=now, due_at__lte=now + within)
    moment = soon.order_by("due_at").values_list("due_at", flat=True).first()
    return (moment - now).total_seconds() if moment else None


def claim(allowed: Q) -> Work | None:
    """Lease the most urgent piece that is due. The update is conditional, so only one worker gets it."""
    now = timezone.now()
    for _ in range(CLAIM_TRIES):
        work = due_work(now).filter(allowed).select_related("repository").order_by("priority", "-happened_at").first()
        if work is None:
            return None
        # The try counts from now, so that work which kills its worker is set aside in the end.
        unchanged = Work.objects.filter(pk=work.pk, stamp=work.stamp, tries=work.tries, leased_until=work.leased_until)
        # Being asked for again wipes the error, and with it the failed tries, but not those that were cut off.
        error = INTERRUPTED_ERROR if work.leased_until else work.error
        tries = work.tries + 1 if error else 1
        if unchanged.update(leased_until=now + LEASE, tries=tries, error=error):
            work.tries = tries
            return work
    return None


def renew(work: Work) -> None:
    Work.objects.filter(pk=work.pk).exclude(leased_until=None).update(leased_until=timezone.now() + LEASE)


def finish(work: Work) -> None:
    if not Work.objects.filter(pk=work.pk, stamp=work.stamp).delete()[0]:
        release(work)


def postpone(work: Work, delay: timedelta) -> None:
    """Keep work that is being done for another go. If it has been asked for again meanwhile, that go is at once."""
    row = Work.objects.filter(pk=work.pk, stamp=work.stamp)
    row.update(due_at=timezone.now() + delay, stamp=secrets.randbits(63), tries=0, error="")


def release(work: Work, **changes: Any) -> None:
    """Hand work back. The changes are dropped if it has been asked for again in the meantime."""
    row = Work.objects.filter(pk=work.pk)
    if not row.filter(stamp=work.stamp).update(leased_until=None, **changes):
        row.update(leased_until=None, tries=0, error="")


def retry_now(repository: Repository) -> None:
    """Make everything due that was waiting or set aside."""
    Work.objects.filter(repository=repository).update(set_aside=False, tries=0, error="", due_at=timezone.now())
