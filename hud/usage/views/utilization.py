"""The utilization page, which shows where GPU-hours went by lane and pool, and its CSV files."""

import re
from typing import NamedTuple

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from hud.ci.models import Lane, UsageLog
from hud.ci.queries.selections import Selection
from hud.ci.queries.usage import downsample_usage, read_usage
from hud.core.models import Repository
from hud.ui.views.base import FILTERS, FilterBar, int_parameter, render_page, repository_page, selection_from_request
from hud.ui.views.csv_files import csv_response
from hud.ui.views.tables import build_table, sort_rows
from hud.usage.analysis.gpu_time import PURPOSES, GpuTime
from hud.usage.charts.gpu_time import gpu_time_figure
from hud.usage.queries import (
    METRIC_COLUMNS,
    UNUSED_GPU_COLUMNS,
    gpu_time_by,
    jobs_with_unused_gpus,
    unused_gpu_metrics,
    utilization_rows,
)

COLUMNS = {
    "name": "name",
    "unused": "time__unused_hours",
    "idle": "time__idle_hours",
    **{name: f"time__{name}" for name in ("jobs", "hours", "activity", *PURPOSES)},
}
UNUSED_COLUMNS = {"created": "created_at", "unused": "unused"}


class PurposeShare(NamedTuple):
    """The GPU-hours that went to one purpose, and their share of all."""

    label: str
    hours: float
    share: float


def _selection(request: HttpRequest, repository: Repository) -> tuple[FilterBar, Selection]:
    """Read the usual filters, and a pool or a lane, from the query string."""
    pool = request.GET.get("pool", "")
    lane = int_parameter(request, "lane")
    return selection_from_request(request, repository, *FILTERS, pool=pool, lanes=[lane] if lane else [])


@repository_page
def utilization_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show where GPU-hours went: in all, by day, by lane and by pool."""
    bar, selection = _selection(request, repository)
    lane = get_object_or_404(Lane, repository=repository, pk=selection.lanes[0]) if selection.lanes else None
    days = gpu_time_by(selection, "day")
    total = sum(days.values(), GpuTime())
    shares = [PurposeShare(label, hours, hours / (total.hours or 1)) for label, hours in total.hours_by_purpose.items()]
    _useful, *losses = shares
    return render_page(
        request,
        repository,
        "usage/page.html",
        bar=bar,
        lane=lane,
        pool=selection.pool,
        total=total,
        shares=shares,
        greatest_loss=max(losses, key=lambda loss: loss.hours),
        chart=gpu_time_figure(days),
        lanes=build_table(request, utilization_rows(selection, "lane"), COLUMNS, "-hours", prefix="lane_", size=25),
        pools=build_table(request, utilization_rows(selection, "pool"), COLUMNS, "-hours", prefix="pool_", size=25),
        unused=build_table(
            request, jobs_with_unused_gpus(selection), UNUSED_COLUMNS, "-unused", prefix="job_", size=10
        ),
    )


@repository_page
def utilization_csv(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Download GPU-hours grouped as `?by=` says, or the usage log of the job in `?job=`."""
    job = request.GET.get("job")
    if job:
        return _job_csv(repository, job)
    by = request.GET.get("by", "lane")
    _, selection = _selection(request, repository)
    if by == "unused":
        jobs = sort_rows(request, jobs_with_unused_gpus(selection), UNUSED_COLUMNS, prefix="job_")
        return csv_response("unused-gpus", UNUSED_GPU_COLUMNS, (list(unused_gpu_metrics(row).values()) for row in jobs))
    if by not in ("lane", "pool", "gpu", "day"):
        raise Http404("`by` must be lane, pool, gpu, day or unused.")
    rows = sort_rows(request, utilization_rows(selection, by), COLUMNS, prefix=f"{by}_")
    return csv_response(f"utilization-by-{by}", (by, *METRIC_COLUMNS), (list(row.metrics().values()) for row in rows))


def _job_csv(repository: Repository, given: str) -> HttpResponse:
    """Download the downsampled usage log of the job whose id is `given`."""
    if not re.fullmatch(r"-?[0-9]{1,19}", given):
        raise Http404("`job` must be a job's id.")
    job_id = int(given)
    log = get_object_or_404(UsageLog, job__repository=repository, job__pk=job_id)
    times, series = downsample_usage(read_usage(log))
    rows = zip((time.isoformat() for time in times), *series.values(), strict=True)
    return csv_response(f"utilization-{job_id}", ("time", *series), rows)
