"""Where GPU-hours went, for any selection of jobs. Pages, the API and the weekly report share it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, timedelta
from typing import Any

from django.db.models import Q, QuerySet, Sum

from hud.ci.queries.selections import Selection
from hud.triage.analysis.facts import DAY, midnight
from hud.usage.analysis.gpu_time import SUMS, GpuTime
from hud.usage.models import DayGpuTime, JobGpuTime

TOTALS = {f"total_{name}": Sum(name) for name in SUMS}


def gpu_time(selection: Selection) -> GpuTime:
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
    first = midnight(selection.since.astimezone(UTC) - timedelta(microseconds=1)) + DAY
    end = midnight(selection.until.astimezone(UTC))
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
