"""Where GPU-hours went, for any selection of jobs. Pages, the API and the weekly report share it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, timedelta
from typing import Any

from django.db.models import Q, QuerySet, Sum

from hud.ci.models import Lane
from hud.ci.queries.selections import Selection
from hud.triage.analysis.facts import DAY, start_of_day
from hud.usage.analysis.gpu_time import GPU_TIME_FIELDS, PURPOSES, GpuTime
from hud.usage.models import DayGpuTime, JobGpuTime

TOTALS = {f"total_{name}": Sum(name) for name in GPU_TIME_FIELDS}
METRIC_COLUMNS = (
    *("jobs", "gpu_hours", *(f"{purpose}_hours" for purpose in PURPOSES)),
    *("measured_hours", "activity", "idle_hours", "unused_hours", "jobs_with_unused_gpus"),
    *("monitored_jobs", "no_gpu_data_jobs", "monitor_failed_jobs", "not_monitored_jobs", "skipped_jobs"),
)
UNUSED_GPU_COLUMNS = ("job", "name", "lane", "pool", "created_at", "gpus", "unused_gpus", "unused_hours")


def total_gpu_time(selection: Selection) -> GpuTime:
    """Of finished jobs. See `hours`, `hours_by_purpose` and `idle_hours`."""
    return gpu_time_by(selection, "repository").get(selection.repository.pk, GpuTime())


def gpu_time_by(selection: Selection, field: str) -> dict[Any, GpuTime]:
    """By `lane`, `pool`, `gpu` or `day`."""
    sums: defaultdict[Any, GpuTime] = defaultdict(GpuTime)
    for rows in _sources(selection):
        for key, *totals in rows.values(field).annotate(**TOTALS).values_list(field, *TOTALS):
            sums[key] += GpuTime(*map(int, totals))
    return dict(sums)


def job_gpu_times(selection: Selection) -> QuerySet[JobGpuTime]:
    of_job = {"job__host": selection.host, "job__pull": selection.pull}
    return JobGpuTime.objects.filter(
        _chosen(selection),
        created_at__gte=selection.since,
        created_at__lt=selection.until,
        **{name: value for name, value in of_job.items() if value},
    )


def _sources(selection: Selection) -> Iterator[QuerySet[Any]]:
    """The whole days come summed already, so only the hours at either end are read job by job."""
    first = start_of_day(selection.since.astimezone(UTC) - timedelta(microseconds=1)) + DAY
    end = start_of_day(selection.until.astimezone(UTC))
    jobs = job_gpu_times(selection)
    if selection.host or selection.pull or first >= end:
        yield jobs
    else:
        yield DayGpuTime.objects.filter(_chosen(selection), day__gte=first.date(), day__lt=end.date())
        yield jobs.filter(created_at__lt=first)
        yield jobs.filter(created_at__gte=end)


def _chosen(selection: Selection) -> Q:
    wanted = {
        "gpu": selection.gpu,
        "branch": selection.branch,
        "pool": selection.pool,
        "lane__in": selection.lanes,
        "lane__workflow__in": selection.workflows,
        "lane__config": selection.config,
    }
    return Q(repository=selection.repository, **{name: value for name, value in wanted.items() if value})


@dataclass(frozen=True)
class UtilizationRow:
    name: str | None
    """None for jobs with no pool or no known family."""
    time: GpuTime
    lane_id: int | None = None

    def figures(self) -> dict[str, object]:
        hours = {f"{purpose}_hours": getattr(self.time, purpose) / 3600 for purpose in PURPOSES}
        hours["gpu_hours"] = self.time.hours
        values = {name: hours[name] if name in hours else getattr(self.time, name) for name in METRIC_COLUMNS}
        return {"name": self.name, **{name: value and round(value, 4) for name, value in values.items()}}


def utilization_rows(selection: Selection, by: str) -> list[UtilizationRow]:
    """By `lane`, `pool` or `gpu`, the most GPU-hours first, or by `day`, the earliest first."""
    sums = gpu_time_by(selection, by)
    if by == "day":
        return [UtilizationRow(day.isoformat(), sums[day]) for day in sorted(sums)]
    if by == "lane":
        rows = [UtilizationRow(lane.name, sums[key], key) for key, lane in Lane.objects.in_bulk(sums).items()]
    else:
        rows = [UtilizationRow(name, time) for name, time in sums.items()]
    return sorted(rows, key=lambda row: (-row.time.held, row.name or ""))


def jobs_with_unused_gpus(selection: Selection) -> QuerySet[JobGpuTime]:
    rows = job_gpu_times(selection).filter(unused__gt=0).order_by("-unused", "job_id")
    return rows.select_related("job", "lane").defer("job__step_rows")


def unused_gpu_metrics(row: JobGpuTime) -> dict[str, object]:
    values = (row.job_id, row.job.name, row.lane.name, row.pool, row.created_at, row.gpus, row.unused_gpus)
    return dict(zip(UNUSED_GPU_COLUMNS, (*values, round(row.unused / 3600, 4)), strict=True))
