"""The shared figures from daily sums, flat, as the tables, the API and CSV files have them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django.db.models import Q, QuerySet

from hud.ci.models import Job, Lane
from hud.ci.queries.selections import Selection
from hud.core.analysis.quantiles import duration_stats
from hud.core.analysis.verdicts import Verdict
from hud.fleet.analysis.pool_days import JobGroup, sum_known
from hud.lanes.queries.job_metrics import ENDS_BEFORE_START, TIMES, JobMetrics


@dataclass(frozen=True)
class FigureRow:
    """See `JobMetrics`. Rates are shares of `decided_jobs`, and what was not measured is None."""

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
    counts = found.jobs, found.decided, found.failed, found.infra, found.skipped
    times = (seconds for spread in (found.queue, found.setup, found.pull) for seconds in (spread.median, spread.p90))
    measured = (found.failure_rate, found.infra_rate, found.gpu_hours, *times)
    return FigureRow(*counts, *(None if value is None else round(value, 4) for value in measured))


def metrics_of_job_groups(parts: Sequence[JobGroup], infra: int) -> FigureRow:
    """What `job_metrics` gives for the same jobs."""
    counts: dict[str, Any] = {
        name: sum(getattr(part, name) for part in parts) for name in ("jobs", "decided", "failed", "skipped")
    }
    spreads: dict[str, Any] = {
        name: duration_stats(chain.from_iterable(getattr(part, name) for part in parts)) for name in TIMES
    }
    seconds = sum_known(part.gpu_seconds for part in parts)
    return metrics_row(
        JobMetrics(**counts, **spreads, infra=infra, gpu_hours=None if seconds is None else seconds / 3600)
    )


def job_group_filter(selection: Selection) -> Callable[[JobGroup], bool]:
    """Applies the selection's GPU family, branch, workflows and config."""
    wanted = {
        key: value for key, value in (("workflow__in", selection.workflows), ("config", selection.config)) if value
    }
    matching = Lane.objects.filter(repository=selection.repository, **wanted).values_list("id", flat=True)
    lanes = set(matching) if wanted else None
    return lambda part: (
        selection.gpu in ("", part.gpu)
        and selection.branch in ("", part.branch)
        and (lanes is None or part.lane in lanes)
    )


def infra_failures(selection: Selection, *narrowed: Q) -> QuerySet[Job]:
    """Not in the daily sums, since later evidence revises a verdict."""
    failed = selection.jobs().filter(~ENDS_BEFORE_START, *narrowed, failed=True, pool__isnull=False)
    return failed.filter(judgement__verdict=Verdict.INFRA)
