"""Reads the daily rollups of pools: whole days from what the worker stored, and a window's ends from the jobs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any

import orjson
from django.db.models import BooleanField, Case, F, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone

from hud.ci.models import Job, conditions
from hud.ci.queries.selections import Selection, newest_job_time
from hud.core.analysis.grouping import group_by
from hud.fleet.analysis.pool_days import (
    FleetJob,
    HostDay,
    JobGroup,
    PoolRollup,
    VersionDay,
    group_jobs,
    host_days,
    hourly_peaks,
    version_days,
)
from hud.fleet.models import PoolDay
from hud.lanes.queries.job_metrics import ENDS_BEFORE_START, GPU_SECONDS, TIMES
from hud.triage.analysis.facts import DAY, start_of_day
from ingest.records.ci import MAX_JOB_DURATION

ALL_JOBS = Q()
RUNNING = Q(status="in_progress")
FIELDS = ("parts", "hosts", "versions", "at_once")
COLUMNS: tuple[Any, ...] = (
    "id",
    "pool",
    "lane_id",
    "gpu",
    Case(When(conditions.on_any_branch(), then=F("branch")), default=Value(""), output_field=TextField()),
    "shard",
    "num_shards",
    "created_at",
    Case(When(started_at__isnull=False, then=Coalesce("completed_at", "started_at"))),  # active_at
    Case(When(ENDS_BEFORE_START, then=True), default=False, output_field=BooleanField()),  # backwards
    Case(When(conditions.passed(), then=True), default=False, output_field=BooleanField()),  # passed
    "failed",
    GPU_SECONDS,
    *TIMES.values(),  # queue, setup, pull
    # A dispatched run has only some of its shard's tests, so its time says nothing of a host's pace.
    Case(When(conditions.of_named_commit(), then="test_seconds")),
    "driver",
    "rocm",
    "image",
)
"""The fields of `FleetJob` in order, without the last."""
# A fork can print any UUIDs that it likes.
MACHINE_COLUMNS: tuple[Any, ...] = (
    "host",
    Case(When(~Q(gpu_uuids=[]) & conditions.not_from_fork(), host=None, then="gpu_uuids")),
)


def read_fleet_jobs(jobs: QuerySet[Job], *, seats: bool = True) -> list[FleetJob]:
    """Read the jobs that have a pool, for aggregating.

    With `seats=False`, machines behind pods are not identified, which saves a join and parsing their UUIDs.
    """
    if not seats:
        return read_any_jobs(jobs.exclude(pool=None))
    rows = jobs.exclude(pool=None).values_list(*COLUMNS, *MACHINE_COLUMNS)
    return [FleetJob._make((*values, _machine_name(host, uuids))) for *values, host, uuids in rows]


def read_any_jobs(jobs: QuerySet[Job]) -> list[FleetJob]:
    """Read jobs for aggregating, with or without a pool. Machines behind pods are not identified."""
    return list(map(FleetJob._make, jobs.values_list(*COLUMNS, "host")))


def read_machine_names(jobs: QuerySet[Job]) -> list[str | None]:
    """Return the machine of each job: its host, the lowest UUID of its GPUs, or None."""
    return [_machine_name(*row) for row in jobs.values_list(*MACHINE_COLUMNS)]


def _machine_name(host: str | None, uuids: Collection[str] | None) -> str | None:
    return host or (min(uuids) if uuids else None)


def compute_pool_rollups(
    selection: Selection, fields: Collection[str] = FIELDS, among: Q = ALL_JOBS
) -> list[PoolRollup]:
    """Compute each pool's rollup from the jobs of a selection within one UTC day, filling only `fields`."""
    jobs = read_fleet_jobs(selection.jobs().filter(among), seats="hosts" in fields)
    return _rollups_of_jobs(selection, fields, jobs, _hourly_peaks_by_pool(selection) if "at_once" in fields else {})


def _rollups_of_jobs(
    selection: Selection, fields: Collection[str], jobs: Iterable[FleetJob], peaks: Mapping[str, list[int]]
) -> list[PoolRollup]:
    """Compute each pool's rollup from its hourly peaks, and those of the jobs that are in the selection's period."""
    by_pool = group_by((job for job in jobs if selection.includes(job.created_at)), lambda job: job.pool)
    return [
        PoolRollup(
            pool,
            start_of_day(selection.since).date(),
            group_jobs(by_pool.get(pool, ())) if "parts" in fields else (),
            host_days(by_pool.get(pool, ())) if "hosts" in fields else (),
            version_days(by_pool.get(pool, ())) if "versions" in fields else (),
            peaks.get(pool, ()),
        )
        for pool in sorted({*by_pool, *peaks})
    ]


def read_pool_rollups(selection: Selection, *fields: str, among: Q = ALL_JOBS) -> list[PoolRollup]:
    """Return the rollups of each pool and day in the selection, oldest first, with only `fields` filled.

    Of the selection, only the times and the pool count. On the first and last day, only jobs that match `among` are
    read.
    """
    whole = Selection(selection.repository, selection.since, selection.until, pool=selection.pool)
    days, ends = whole.split_into_days()
    # The newest day's stored rollup lacks the jobs that have not ended yet.
    if days.since < days.until == whole.until > (newest_job_time(whole.repository) or whole.until):
        ends.append(replace(days, since=days.until - DAY))
        days = replace(days, until=days.until - DAY)
    stored = PoolDay.objects.filter(repository=whole.repository, day__gte=days.since.date(), day__lt=days.until.date())
    chosen = (stored.filter(pool=whole.pool) if whole.pool else stored).order_by("day")
    # They hold every job's times, which orjson reads several times as fast as Django does.
    rows = chosen.values_list("pool", "day", *(Cast(field, TextField()) for field in fields))
    in_ends = Q(*(Q(**end.during("created_at")) for end in ends), _connector=Q.OR)
    jobs = read_fleet_jobs(whole.at_any_time().filter(in_ends, among), seats="hosts" in fields) if ends else []
    rollups = []
    for end in ends:
        read_peaks = _peaks_until_midnight if end.until == days.since < days.until else _hourly_peaks_by_pool
        rollups += _rollups_of_jobs(end, fields, jobs, read_peaks(end) if "at_once" in fields else {})
    for pool, day, *texts in rows:
        values = dict(zip(fields, map(orjson.loads, texts), strict=True))
        rollups.append(_pool_rollup(pool, day, values))
    return sorted(rollups, key=lambda rollup: rollup.day)


def has_hosts(selection: Selection) -> bool:
    """Return whether the machine of any job is known, in the selection's pool on the days that it touches."""
    days = (selection.since.date(), selection.last.date())
    stored = PoolDay.objects.filter(repository=selection.repository, pool=selection.pool, day__range=days)
    return stored.exclude(hosts=[]).exists()


def _pool_rollup(pool: str, day: date, stored: Mapping[str, Any]) -> PoolRollup:
    """Rebuild a rollup from the parsed JSON fields of its `PoolDay`."""
    return PoolRollup(
        pool,
        day,
        list(map(JobGroup._make, stored.get("parts", ()))),
        list(map(HostDay._make, stored.get("hosts", ()))),
        list(map(VersionDay._make, stored.get("versions", ()))),
        stored.get("at_once", ()),
    )


def overlapping_jobs(selection: Selection) -> QuerySet[Job]:
    """Return the selected jobs that started, however late, and the earlier ones that still ran in the period."""
    jobs = replace(selection, since=selection.since - MAX_JOB_DURATION).jobs().exclude(started_at=None)
    return jobs.filter(Q(completed_at__gt=selection.since) | RUNNING).exclude(ENDS_BEFORE_START)


def _peaks_until_midnight(selection: Selection) -> dict[str, list[int]]:
    """Return the hourly peaks of the last hours of a past day. Only the first, which is cut, is read from the jobs."""
    next_hour = selection.since.hour + 1
    began_by = start_of_day(selection.since) + timedelta(hours=next_hour)
    in_first_hour = _hourly_peaks_by_pool(selection, Q(started_at__lt=began_by))
    stored = PoolDay.objects.filter(repository=selection.repository, day=selection.since.date())
    rows = (stored.filter(pool=selection.pool) if selection.pool else stored).values_list("pool", "at_once")
    later = {pool: peaks for pool, peaks in rows if any(peaks[next_hour:])}
    idle = [0] * 24
    return {
        pool: in_first_hour.get(pool, idle)[:next_hour] + later.get(pool, idle)[next_hour:]
        for pool in in_first_hour | later
    }


def _hourly_peaks_by_pool(selection: Selection, among: Q = ALL_JOBS) -> dict[str, list[int]]:
    """Return each pool's most concurrent jobs in each hour, for a selection within one UTC day."""
    start = start_of_day(selection.since).timestamp()
    now = timezone.now()
    first = selection.since.timestamp() - start
    last = selection.until.timestamp() - start
    if selection.until > (newest_job_time(selection.repository) or selection.until):
        # Jobs go on starting after the newest was created.
        last = DAY.total_seconds()

    def seconds_into_day(at: datetime) -> float:
        return min(max(at.timestamp() - start, first), last)

    rows = overlapping_jobs(selection).filter(among).values_list("pool", "started_at", "completed_at")
    spans: dict[str, list[tuple[float, float]]] = {}
    for pool, began, ended in rows:
        if pool:
            spans.setdefault(pool, []).append((seconds_into_day(began or now), seconds_into_day(ended or now)))
    return {pool: hourly_peaks(pool_spans, 24) for pool, pool_spans in spans.items()}
