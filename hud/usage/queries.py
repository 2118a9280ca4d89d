"""Reads where GPU-hours went, for any selection of jobs. Pages, the API and the weekly report share it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet, Sum

from hud.ci.models import Lane
from hud.ci.queries.selections import Selection
from hud.usage.analysis.gpu_time import GPU_TIME_FIELDS, PURPOSES, GpuTime
from hud.usage.models import DayGpuTime, JobGpuTime

TOTALS = {f"total_{name}": Sum(name) for name in GPU_TIME_FIELDS}
METRIC_COLUMNS = (
    "jobs",
    "gpu_hours",
    *(f"{purpose}_hours" for purpose in PURPOSES),
    "measured_hours",
    "activity",
    "idle_hours",
    "unused_hours",
    "jobs_with_unused_gpus",
    "monitored_jobs",
    "no_gpu_data_jobs",
    "monitor_failed_jobs",
    "not_monitored_jobs",
    "skipped_jobs",
)
UNUSED_GPU_COLUMNS = ("job", "name", "lane", "pool", "created_at", "gpus", "unused_gpus", "unused_hours")


def total_gpu_time(selection: Selection) -> GpuTime:
    """Return the GPU time of all the selected jobs that have finished."""
    return gpu_time_by(selection, "repository").get(selection.repository.pk, GpuTime())


def gpu_time_by(selection: Selection, field: str) -> dict[Any, GpuTime]:
    """Return the selected jobs' GPU time for each `lane`, `pool`, `gpu` or `day`."""
    times: defaultdict[Any, GpuTime] = defaultdict(GpuTime)
    for rows in _rollup_querysets(selection):
        for key, *totals in rows.values(field).annotate(**TOTALS).values_list(field, *TOTALS):
            times[key] += GpuTime(*map(int, totals))
    return dict(times)


def job_gpu_times(selection: Selection) -> QuerySet[JobGpuTime]:
    """Return the stored GPU time of each selected job."""
    job_filters = {"job__host": selection.host, "job__pull": selection.pull}
    return JobGpuTime.objects.filter(
        _rollup_filter(selection),
        **selection.during("created_at"),
        **{name: value for name, value in job_filters.items() if value},
    )


def _rollup_querysets(selection: Selection) -> Iterator[QuerySet[Any]]:
    """Yield the querysets that together cover the selection.

    Whole days come from the daily rollups, so only the hours at either end are read job by job.
    """
    if selection.host or selection.pull:
        yield job_gpu_times(selection)
        return
    days, ends = selection.split_into_days()
    yield DayGpuTime.objects.filter(_rollup_filter(selection), day__gte=days.since.date(), day__lt=days.until.date())
    yield from map(job_gpu_times, ends)


def _rollup_filter(selection: Selection) -> Q:
    """Return the selection's filters that apply to the rollups of both jobs and days."""
    wanted = {"branch": selection.branch, "pool": selection.pool, "lane__in": selection.lanes}
    narrowed = {name: value for name, value in wanted.items() if value}
    return selection.hardware() & Q(repository=selection.repository, **narrowed)


@dataclass(frozen=True)
class UtilizationRow:
    """The GPU time of one lane, pool, GPU family or day."""

    name: str | None
    """None for jobs with no pool or no known family."""
    time: GpuTime
    lane_id: int | None = None

    def metrics(self) -> dict[str, object]:
        """Return the name and the rounded `METRIC_COLUMNS`, as the API and CSV files have them."""
        hours = {f"{purpose}_hours": getattr(self.time, purpose) / 3600 for purpose in PURPOSES}
        hours["gpu_hours"] = self.time.hours
        metrics: dict[str, object] = {"name": self.name}
        for name in METRIC_COLUMNS:
            value = hours[name] if name in hours else getattr(self.time, name)
            metrics[name] = None if value is None else round(value, 4)
        return metrics


def utilization_rows(selection: Selection, by: str) -> list[UtilizationRow]:
    """Return a row for each `lane`, `pool` or `gpu`, the most GPU-hours first, or for each `day`, in order."""
    times = gpu_time_by(selection, by)
    if by == "day":
        return [UtilizationRow(day.isoformat(), times[day]) for day in sorted(times)]
    if by == "lane":
        rows = [UtilizationRow(lane.name, times[key], key) for key, lane in Lane.objects.in_bulk(times).items()]
    else:
        rows = [UtilizationRow(name, time) for name, time in times.items()]
    return sorted(rows, key=lambda row: (-row.time.held, row.name or ""))


def jobs_with_unused_gpus(selection: Selection) -> QuerySet[JobGpuTime]:
    """Return the selected jobs that never used some of their GPUs, the most wasteful first."""
    rows = job_gpu_times(selection).filter(unused__gt=0).order_by("-unused", "job_id")
    return rows.select_related("job", "lane").defer("job__step_rows")


def unused_gpu_metrics(row: JobGpuTime) -> dict[str, object]:
    """Return a job's `UNUSED_GPU_COLUMNS`, as the API and CSV files have them."""
    values = (row.job_id, row.job.name, row.lane.name, row.pool, row.created_at, row.gpus, row.unused_gpus)
    return dict(zip(UNUSED_GPU_COLUMNS, (*values, round(row.unused / 3600, 4)), strict=True))
