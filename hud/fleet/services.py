"""Updates the daily rollups of pools. A day's are recomputed from its jobs, so doing it twice changes nothing."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.queries.batching import batches
from hud.core.services.rollups import day_of, mark_stale
from hud.fleet.models import PoolDay
from hud.fleet.queries.pool_days import compute_pool_rollups
from hud.triage.analysis.facts import DAY, start_of_day
from ingest.records.ci import MAX_JOB_DURATION


def mark_pool_days_stale(repository: Repository, job_ids: Collection[int]) -> None:
    """Queue a refresh of every day on which one of these jobs was created or ran."""
    mark_stale(repository, WorkKind.POOL_DAYS, (day.date() for day in _days_of(job_ids)))


def refresh_pool_day(work: Work) -> None:
    """Replace the rollups of the day that is the work item's key."""
    _update_day(work.repository, day_of(work))


def update_pool_days(repository: Repository, job_ids: Collection[int]) -> None:
    """Do at once what `mark_pool_days_stale` queues."""
    for day in sorted(_days_of(job_ids)):
        _update_day(repository, day)


def _days_of(job_ids: Collection[int]) -> set[datetime]:
    days: set[datetime] = set()
    for batch in batches(job_ids):
        for created_at, completed_at in Job.objects.filter(id__in=batch).values_list("created_at", "completed_at"):
            # It counts among the concurrent jobs on every day that it ran.
            first = start_of_day(created_at)
            length = min(max(created_at, completed_at or created_at) - first, MAX_JOB_DURATION)
            days.update(first + DAY * offset for offset in range(length.days + 1))
    return days


def _update_day(repository: Repository, day: datetime) -> None:
    rollups = compute_pool_rollups(Selection(repository, day, day + DAY))
    with transaction.atomic():
        PoolDay.objects.filter(repository=repository, day=day.date()).delete()
        PoolDay.objects.bulk_create(PoolDay(repository=repository, **vars(rollup)) for rollup in rollups)
