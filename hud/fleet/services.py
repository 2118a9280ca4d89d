"""Updates the daily rollups of pools. A day's are recomputed from its jobs, so doing it twice changes nothing."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.fleet.models import PoolDay
from hud.fleet.queries.pool_days import compute_pool_rollups
from hud.triage.analysis.facts import DAY, start_of_day
from ingest.records.ci import MAX_JOB_DURATION


def update_pool_days(repository: Repository, job_ids: Collection[int]) -> None:
    """Replace the rollups of every day on which one of these jobs was created or ran."""
    days: set[datetime] = set()
    for batch in batches(job_ids):
        for created_at, completed_at in Job.objects.filter(id__in=batch).values_list("created_at", "completed_at"):
            # It counts among the concurrent jobs on every day that it ran.
            first = start_of_day(created_at)
            length = min(max(created_at, completed_at or created_at) - first, MAX_JOB_DURATION)
            days.update(first + DAY * offset for offset in range(length.days + 1))
    for day in sorted(days):
        rows = [
            PoolDay(repository=repository, **vars(rollup))
            for rollup in compute_pool_rollups(Selection(repository, day, day + DAY))
        ]
        with transaction.atomic():
            PoolDay.objects.filter(repository=repository, day=day.date()).delete()
            PoolDay.objects.bulk_create(rows)
