"""The `utilization` routes."""

from dataclasses import asdict, replace
from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError

from hud.ci.models import UsageLog
from hud.ci.queries.selections import Selection
from hud.ci.queries.usage import downsample_usage, read_usage
from hud.core.models import Repository
from hud.ui.api.base import Page, get_repository_or_404, paginate
from hud.ui.api.filters import SelectionFilter
from hud.usage.queries import jobs_with_unused_gpus, unused_gpu_metrics, utilization_rows

router = Router(tags=["utilization"])


class UtilizationFilter(SelectionFilter):
    """The usual filters, and a pool or a lane."""

    pool: str = ""
    lane_id: int | None = Field(None, ge=1, lt=2**63)

    def selection(self, repository: Repository) -> Selection:
        """Return the jobs that the filters select."""
        return replace(super().selection(repository), pool=self.pool, lanes=[self.lane_id] if self.lane_id else [])


class Grouping(UtilizationFilter):
    """The filters, and what to group GPU time by."""

    by: Literal["lane", "pool", "gpu", "day"] = "lane"


class GpuTimeItem(Schema):
    """Where the GPU-hours of one lane, pool, GPU family or day went."""

    name: str | None
    lane_id: int | None
    jobs: int
    gpu_hours: float
    useful_hours: float
    setup_hours: float
    flaky_reruns_hours: float
    infra_hours: float
    cancelled_hours: float
    measured_hours: float | None
    activity: float | None
    idle_hours: float | None
    unused_hours: float | None
    jobs_with_unused_gpus: int
    monitored_jobs: int
    no_gpu_data_jobs: int
    monitor_failed_jobs: int
    not_monitored_jobs: int
    skipped_jobs: int


class UnusedItem(Schema):
    """A job that held GPUs which it never used."""

    job: int
    name: str
    lane: str
    pool: str | None
    created_at: datetime
    gpus: int
    unused_gpus: int
    unused_hours: float


class FileItem(Schema):
    """A test file, and when it ran."""

    name: str
    start: datetime
    end: datetime


class JobUsage(Schema):
    """A job's downsampled usage log."""

    state: str
    node: str | None
    gpu_uuids: list[str | None]
    skipped: dict[str, int]
    files: list[FileItem]
    times: list[datetime]
    series: dict[str, list[int | None]]


@router.get("/{owner}/{repo}/utilization", response=Page[GpuTimeItem], operation_id="hud_api_utilization_list_gpu_time")
def list_gpu_time(request: HttpRequest, owner: str, repo: str, query: Query[Grouping]) -> object:
    """List where GPU-hours went. What no monitor measured is null."""
    rows = utilization_rows(query.selection(get_repository_or_404(request, owner, repo)), query.by)
    return paginate(rows, query, lambda row: {**row.metrics(), "lane_id": row.lane_id})


@router.get(
    "/{owner}/{repo}/utilization/unused", response=Page[UnusedItem], operation_id="hud_api_utilization_list_unused"
)
def list_unused(request: HttpRequest, owner: str, repo: str, query: Query[UtilizationFilter]) -> object:
    """List the jobs that held GPUs which they never used, the most wasteful first."""
    selection = query.selection(get_repository_or_404(request, owner, repo))
    return paginate(jobs_with_unused_gpus(selection), query, unused_gpu_metrics)


@router.get(
    "/{owner}/{repo}/utilization/jobs/{job_id}", response=JobUsage, operation_id="hud_api_utilization_get_job_usage"
)
def get_job_usage(request: HttpRequest, owner: str, repo: str, job_id: int) -> object:
    """Return a job's usage log in percent, in at most 600 even steps that keep its peaks. A gap is null."""
    log = UsageLog.objects.filter(job__repository=get_repository_or_404(request, owner, repo), job__pk=job_id).first()
    if log is None:
        raise HttpError(404, f"Job {job_id} is not stored, or was not monitored.")
    usage = read_usage(log)
    times, series = downsample_usage(usage)
    return {
        "state": usage.state,
        "node": usage.node,
        "gpu_uuids": [gpu.uuid for gpu in usage.gpus],
        "skipped": usage.skipped,
        "files": [asdict(segment) for segment in usage.segments],
        "times": times,
        "series": series,
    }
