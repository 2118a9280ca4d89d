"""Queue, set-up, cost and failure metrics for any selection of jobs, shared by pages, the API and the report."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from django.db.models import BigIntegerField, Case, Count, Exists, Max, Min, OuterRef, Q, Sum, When

from hud.ci.models import conditions
from hud.ci.queries.gpu_hours import gpu_seconds
from hud.ci.queries.selections import Selection
from hud.core.analysis.quantiles import UNMEASURED, DurationStats, duration_stats
from hud.core.analysis.verdicts import Verdict
from hud.core.queries.percentiles import Percentile
from hud.triage.models import JobVerdict

ENDS_BEFORE_START = conditions.ends_before_start()
"""The job ends before it starts. It is counted as `skipped`, and is in no other metric."""
PASSED_OR_FAILED = conditions.passed_or_failed()
FIRST_ATTEMPT_IS_OVER = conditions.finished("run__") | Q(run__attempt__gt=1)
"""Until then, jobs that wait for others may not exist yet."""
HAS_RESULT = (
    conditions.finished()
    & Q(completed_at__isnull=False)
    & PASSED_OR_FAILED
    & ~ENDS_BEFORE_START
    & FIRST_ATTEMPT_IS_OVER
)
GPU_SECONDS = gpu_seconds()


@dataclass(frozen=True)
class JobMetrics:
    """The counts, GPU-hours and duration stats of a set of jobs."""

    jobs: int = 0
    decided: int = 0
    """Those that passed or failed."""
    failed: int = 0
    infra: int = 0
    """Failed with the verdict `infra`."""
    skipped: int = 0
    """Left out, because they end before they start."""
    gpu_hours: float | None = None
    """None where no job finished on a GPU."""
    queue: DurationStats = UNMEASURED
    setup: DurationStats = UNMEASURED
    """Without the pull, and only of jobs that reached their work."""
    pull: DurationStats = UNMEASURED
    """Only of jobs that reached their work or passed: a pull that fails at once is not a fast one."""

    @property
    def failure_rate(self) -> float | None:
        """The share that failed, of the jobs that passed or failed."""
        return self.failed / self.decided if self.decided else None

    @property
    def infra_rate(self) -> float | None:
        """The share that failed on infrastructure, of the jobs that passed or failed."""
        return self.infra / self.decided if self.decided else None


REACHED_WORK = Q(test_seconds__isnull=False)
TIMES = {
    "queue": Case(When(~ENDS_BEFORE_START, then="queue_seconds")),
    "setup": Case(When(REACHED_WORK, then="setup_seconds")),
    "pull": Case(When(REACHED_WORK | conditions.passed(), then="pull_seconds")),
}
IS_INFRA = Q(Exists(JobVerdict.objects.filter(job=OuterRef("pk"), verdict=Verdict.INFRA)))
"""Looked up for the few jobs that failed, where a join would be made for all."""
AGGREGATES = {
    "n_jobs": Count("id", filter=~ENDS_BEFORE_START),
    "n_decided": Count("id", filter=PASSED_OR_FAILED & ~ENDS_BEFORE_START),
    "n_failed": Count("id", filter=Q(failed=True) & ~ENDS_BEFORE_START),
    "n_infra": Count("id", filter=Q(failed=True) & ~ENDS_BEFORE_START & IS_INFRA),
    "n_skipped": Count("id", filter=ENDS_BEFORE_START),
    "gpu_seconds": Sum(GPU_SECONDS, output_field=BigIntegerField()),
}


def job_metrics(selection: Selection, timed: Collection[str] = TIMES) -> JobMetrics:
    """Aggregate the selected jobs in one query.

    Each of the `TIMES` costs a sort of all the jobs, so those not named in `timed` are left unmeasured.
    """
    statistics: dict[str, Any] = {
        "count": Count,
        "median": partial(Percentile, share=0.5),
        "p90": partial(Percentile, share=0.9),
    }
    times = {
        f"{name}_{statistic}": aggregate(TIMES[name]) for name in timed for statistic, aggregate in statistics.items()
    }
    row = selection.jobs().aggregate(**AGGREGATES, **times)
    counts = {name: row[f"n_{name}"] for name in ("jobs", "decided", "failed", "infra", "skipped")}
    durations: dict[str, Any] = {
        name: DurationStats(*(row[f"{name}_{statistic}"] for statistic in statistics)) for name in timed
    }
    return JobMetrics(
        **counts, **durations, gpu_hours=None if row["gpu_seconds"] is None else row["gpu_seconds"] / 3600
    )


@dataclass(frozen=True)
class RunResult:
    """A run's time from commit to result."""

    run: int
    created_at: datetime
    seconds: float


def run_results(selection: Selection) -> list[RunResult]:
    """Return each run's time from the push or schedule that created it to the end of its last selected job.

    Re-runs are left out, and so is a run in which a selected job is unfinished, was cancelled or ends before it starts.
    """
    runs = selection.of_its_runs().filter(conditions.not_skipped(), attempt=1).values("run_id")
    rows = runs.annotate(
        began=Min("run__created_at"), ended=Max("completed_at"), results=Count("id", filter=HAS_RESULT)
    )
    complete = rows.filter(results=Count("id")).values_list("run_id", "began", "ended")
    return [RunResult(run, began, (ended - began).total_seconds()) for run, began, ended in complete if ended >= began]


def time_to_result(selection: Selection) -> DurationStats:
    """Return the median and 90th percentile of the selected runs' times from commit to result."""
    return duration_stats(result.seconds for result in run_results(selection))
