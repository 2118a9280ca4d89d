"""Computes job metrics from daily rollups, as the flat rows that tables, the API and CSV files have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django.db.models import Q, QuerySet

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.analysis.quantiles import duration_stats
from hud.core.analysis.verdicts import Verdict
from hud.fleet.analysis.pool_days import JobGroup, sum_known
from hud.lanes.queries.job_metrics import ENDS_BEFORE_START, TIMES, JobMetrics


@dataclass(frozen=True)
class FigureRow:
    """The metrics of a set of jobs.

    Rates are shares of `decided_jobs`, those that passed or failed. What was not measured is None.
    """

    jobs: int
    decided_jobs: int
    failures: int
    infra_failures: int
    skipped_jobs: int
    failure_rate: float | None
    infra_rate: float | None
    gpu_hours: float | None
    queue_median_seconds: float | None
    queue_p90_seconds: float | None
    setup_median_seconds: float | None
    setup_p90_seconds: float | None
    pull_median_seconds: float | None
    pull_p90_seconds: float | None


def metrics_row(found: JobMetrics) -> FigureRow:
    """Flatten job metrics into a row, rounded to four places."""
    return FigureRow(
        jobs=found.jobs,
        decided_jobs=found.decided,
        failures=found.failed,
        infra_failures=found.infra,
        skipped_jobs=found.skipped,
        failure_rate=_rounded(found.failure_rate),
        infra_rate=_rounded(found.infra_rate),
        gpu_hours=_rounded(found.gpu_hours),
        queue_median_seconds=_rounded(found.queue.median),
        queue_p90_seconds=_rounded(found.queue.p90),
        setup_median_seconds=_rounded(found.setup.median),
        setup_p90_seconds=_rounded(found.setup.p90),
        pull_median_seconds=_rounded(found.pull.median),
        pull_p90_seconds=_rounded(found.pull.p90),
    )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def metrics_of_job_groups(parts: Sequence[JobGroup], infra: int) -> FigureRow:
    """Return the metrics of these job groups, of which `infra` jobs failed on infrastructure.

    They are the same as `job_metrics` gives for the same jobs.
    """
    counts: dict[str, Any] = {
        name: sum(getattr(group, name) for group in parts) for name in ("jobs", "decided", "failed", "skipped")
    }
    durations: dict[str, Any] = {
        name: duration_stats(chain.from_iterable(getattr(group, name) for group in parts)) for name in TIMES
    }
    seconds = sum_known(group.gpu_seconds for group in parts)
    return metrics_row(
        JobMetrics(**counts, **durations, infra=infra, gpu_hours=None if seconds is None else seconds / 3600)
    )


def job_group_filter(selection: Selection) -> Callable[[JobGroup], bool]:
    """Return a test of whether a job group has the selection's GPU family, branch, workflows and config."""
    return selection.group_filter()


def infra_failures(selection: Selection, *narrowed: Q) -> QuerySet[Job]:
    """Return the selected jobs that failed on infrastructure.

    They are not in the daily rollups, since later evidence revises a verdict.
    """
    return selection.jobs().filter(~ENDS_BEFORE_START, *narrowed, failed=True, judgement__verdict=Verdict.INFRA)
