"""Reads every pool's metrics over a period, and its queue now."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from django.db.models import Count, Min, Q
from django.utils import timezone

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.fleet.analysis.pool_days import JobGroup, merge_job_groups
from hud.fleet.queries.metric_rows import FigureRow, infra_failures, metrics_of_job_groups
from hud.fleet.queries.pool_days import RUNNING, read_pool_rollups
from hud.triage.queries.cached_figures import CachedFigure, all_jobs
from ingest.records.ci import MAX_JOB_DURATION

QUEUED = Q(status="queued")
"""A job that waits for an approval or for its concurrency group is not waiting for a runner."""
CHARTED_POOLS = 6


@dataclass(frozen=True)
class QueueNow:
    """The jobs that are queued and running in a pool now."""

    queued: int = 0
    running: int = 0
    longest_wait_seconds: int | None = None


@dataclass(frozen=True)
class PoolRow:
    """A pool's metrics and queue, as tables, the API and CSV files have them."""

    name: str
    gpus: list[str]
    figures: FigureRow
    now: QueueNow
    most_at_once: int
    """Like `now`, of all the pool's jobs, whatever the selection leaves out."""
    last_day: date


@dataclass(frozen=True)
class PoolsOverview:
    """The metrics of all pools together, of each pool, and by day for the charted ones."""

    total: FigureRow
    pools: list[PoolRow]
    """The most GPU-hours first."""
    daily: dict[str, dict[date, FigureRow]]


def pools_overview(selection: Selection, *, charted: int = 0) -> PoolsOverview:
    """Return the metrics of every pool that has selected jobs. The first `charted` pools also get them by day."""
    now = queues_now(selection.repository)
    overview = ALL_POOLS.cached(selection) if charted <= CHARTED_POOLS else None
    # A new pool's queue must show at once, though none of its jobs has ended.
    if overview is None or set(filter(None, now)) - {row.name for row in overview.pools}:
        overview = _sum_up_pools(selection, charted)
    pools = [replace(row, now=now.get(row.name, QueueNow())) for row in overview.pools]
    return PoolsOverview(overview.total, pools, {row.name: overview.daily[row.name] for row in pools[:charted]})


def _sum_up_pools(selection: Selection, charted: int = CHARTED_POOLS) -> PoolsOverview:
    """Do as `pools_overview`, but leave the queues empty."""
    is_selected = selection.group_filter()
    infra = Counter(infra_failures(selection, Q(pool__isnull=False)).values_list("pool", flat=True))
    rollups_by_pool = group_by(read_pool_rollups(selection, "parts", "at_once"), lambda rollup: rollup.pool)
    pools = []
    pool_totals = []
    day_totals: dict[str, dict[date, JobGroup]] = {}
    for pool, rollups in rollups_by_pool.items():
        groups_by_day = {rollup.day: list(filter(is_selected, rollup.parts)) for rollup in rollups}
        days = {day: merge_job_groups(groups) for day, groups in groups_by_day.items() if groups}
        if not days:
            continue
        total = merge_job_groups(list(days.values()))
        day_totals[pool] = days
        pool_totals.append(total)
        pools.append(
            PoolRow(
                name=pool,
                gpus=sorted({group.gpu for groups in groups_by_day.values() for group in groups if group.gpu}),
                figures=metrics_of_job_groups([total], infra[pool]),
                now=QueueNow(),
                most_at_once=max(max(rollup.at_once, default=0) for rollup in rollups),
                last_day=max(days),
            )
        )
    pools.sort(key=lambda row: (-(row.figures.gpu_hours or 0), -row.figures.jobs, row.name))
    daily = {
        row.name: {day: metrics_of_job_groups([group], 0) for day, group in day_totals[row.name].items()}
        for row in pools[:charted]
    }
    return PoolsOverview(metrics_of_job_groups(pool_totals, infra.total()), pools, daily)


ALL_POOLS = CachedFigure("pools' metrics", _sum_up_pools, all_jobs)


def queues_now(repository: Repository) -> dict[str, QueueNow]:
    """Count each pool's queued and running jobs, with the longest wait among the queued."""
    now = timezone.now()
    jobs = Job.objects.filter(QUEUED | RUNNING, repository=repository, created_at__gte=now - MAX_JOB_DURATION)
    rows: Any = jobs.values_list("pool").annotate(
        queued=Count("id", filter=QUEUED), running=Count("id", filter=RUNNING), oldest=Min("created_at", filter=QUEUED)
    )
    return {pool: QueueNow(queued, running, _seconds_waited(oldest, now)) for pool, queued, running, oldest in rows}


def _seconds_waited(since: datetime | None, now: datetime) -> int | None:
    return max(0, round((now - since).total_seconds())) if since else None
