"""Every pool's figures over a stretch of time, and its queue now."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from django.db.models import Count, Min, Q
from django.utils import timezone

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.fleet.analysis.pool_days import merge_job_groups
from hud.fleet.queries.metric_rows import FigureRow, infra_failures, job_group_filter, metrics_of_job_groups
from hud.fleet.queries.pool_days import RUNNING, read_pool_rollups
from ingest.records.ci import MAX_JOB_DURATION

QUEUED = Q(status="queued")
"""A job that waits for an approval or for its concurrency group is not waiting for a runner."""


@dataclass(frozen=True)
class QueueNow:
    queued: int = 0
    running: int = 0
    longest_wait_seconds: int | None = None


@dataclass(frozen=True)
class PoolRow:
    name: str
    gpus: list[str]
    figures: FigureRow
    now: QueueNow
    most_at_once: int
    """Like `now`, of all the pool's jobs, whatever the selection leaves out."""
    last_day: date


@dataclass(frozen=True)
class PoolsOverview:
    total: FigureRow
    pools: list[PoolRow]
    """The most GPU-hours first."""
    daily: dict[str, dict[date, FigureRow]]


def pools_overview(selection: Selection, *, charted: int = 0) -> PoolsOverview:
    """The first `charted` pools come with their days."""
    wanted = job_group_filter(selection)
    now = queues_now(selection.repository)
    infra = Counter(infra_failures(selection).values_list("pool", flat=True))
    days = group_by(read_pool_rollups(selection, "parts", "at_once"), lambda sums: sums.pool)
    chosen = {
        pool: {sums.day: kept for sums in own if (kept := list(filter(wanted, sums.parts)))}
        for pool, own in days.items()
    }
    by_day = {pool: {day: merge_job_groups(kept) for day, kept in own.items()} for pool, own in chosen.items() if own}
    wholes = {pool: merge_job_groups(list(own.values())) for pool, own in by_day.items()}
    pools = [
        PoolRow(
            name=pool,
            gpus=sorted({part.gpu for kept in chosen[pool].values() for part in kept if part.gpu}),
            figures=metrics_of_job_groups([whole], infra[pool]),
            now=now.get(pool, QueueNow()),
            most_at_once=max(max(sums.at_once, default=0) for sums in days[pool]),
            last_day=max(chosen[pool]),
        )
        for pool, whole in wholes.items()
    ]
    pools.sort(key=lambda row: (-(row.figures.gpu_hours or 0), -row.figures.jobs, row.name))
    daily = {
        row.name: {day: metrics_of_job_groups([own], 0) for day, own in by_day[row.name].items()}
        for row in pools[:charted]
    }
    return PoolsOverview(metrics_of_job_groups(list(wholes.values()), infra.total()), pools, daily)


def queues_now(repository: Repository) -> dict[str, QueueNow]:
    now = timezone.now()
    jobs = Job.objects.filter(QUEUED | RUNNING, repository=repository, created_at__gte=now - MAX_JOB_DURATION)
    rows: Any = jobs.values_list("pool").annotate(
        queued=Count("id", filter=QUEUED), running=Count("id", filter=RUNNING), oldest=Min("created_at", filter=QUEUED)
    )
    return {pool: QueueNow(queued, running, _waited(oldest, now)) for pool, queued, running, oldest in rows}


def _waited(since: datetime | None, now: datetime) -> int | None:
    return max(0, round((now - since).total_seconds())) if since else None
