"""GPU time as the rows of the page `utilization`, its CSV files and the API."""

from dataclasses import dataclass

from django.db.models import QuerySet

from hud.ci.models import Lane
from hud.ci.queries.selections import Selection
from hud.usage.analysis.gpu_time import PURPOSES, GpuTime
from hud.usage.models import JobGpuTime
from hud.usage.queries.gpu_time import gpu_time_by, job_gpu_times

FIGURES = (
    *("jobs", "gpu_hours", *(f"{purpose}_hours" for purpose in PURPOSES)),
    *("measured_hours", "activity", "idle_hours", "unused_hours", "jobs_with_unused_gpus"),
    *("monitored_jobs", "no_gpu_data_jobs", "monitor_failed_jobs", "not_monitored_jobs", "skipped_jobs"),
)
UNUSED_FIGURES = ("job", "name", "lane", "pool", "created_at", "gpus", "unused_gpus", "unused_hours")


@dataclass(frozen=True)
class Row:
    name: str | None
    """None for jobs with no pool or no known family."""
    time: GpuTime
    lane_id: int | None = None

    def figures(self) -> dict[str, object]:
        hours = {f"{purpose}_hours": getattr(self.time, purpose) / 3600 for purpose in PURPOSES}
        hours["gpu_hours"] = self.time.hours
        values = {name: hours[name] if name in hours else getattr(self.time, name) for name in FIGURES}
        return {"name": self.name, **{name: value and round(value, 4) for name, value in values.items()}}


def utilization_rows(selection: Selection, by: str) -> list[Row]:
    """By `lane`, `pool` or `gpu`, the most GPU-hours first, or by `day`, the earliest first."""
    sums = gpu_time_by(selection, by)
    if by == "day":
        return [Row(day.isoformat(), sums[day]) for day in sorted(sums)]
    if by == "lane":
        rows = [Row(lane.name, sums[key], key) for key, lane in Lane.objects.in_bulk(sums).items()]
    else:
        rows = [Row(name, time) for name, time in sums.items()]
    return sorted(rows, key=lambda row: (-row.time.held, row.name or ""))


def jobs_with_unused_gpus(selection: Selection) -> QuerySet[JobGpuTime]:
    rows = job_gpu_times(selection).filter(unused__gt=0).order_by("-unused", "job_id")
    return rows.select_related("job", "lane").defer("job__step_rows")


def unused_figures(row: JobGpuTime) -> dict[str, object]:
    values = (row.job_id, row.job.name, row.lane.name, row.pool, row.created_at, row.gpus, row.unused_gpus)
    return dict(zip(UNUSED_FIGURES, (*values, round(row.unused / 3600, 4)), strict=True))
