"""The headline metrics of a period, for the health page and the weekly report."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, timedelta

from django.db.models import Count, Sum
from django.db.models.functions import TruncDate

from hud.ci.queries.gpu_hours import gpu_seconds
from hud.ci.queries.selections import Selection
from hud.core.analysis.quantiles import DurationStats
from hud.core.analysis.verdicts import Verdict
from hud.core.analysis.weeks import week_end
from hud.core.models import Repository
from hud.lanes.queries.job_metrics import ENDS_BEFORE_START, JobMetrics, job_metrics, time_to_result
from hud.mail.models import ReportFilter
from hud.triage.analysis.green_time import GreenTime
from hud.triage.queries.cached_figures import CachedFigure
from hud.triage.queries.green_time import trunk_green_time

CAUSES = {
    Verdict.NEW: "New failures",
    Verdict.BROKEN_TRUNK: "Broken trunk",
    Verdict.FLAKY: "Flaky tests",
    Verdict.INFRA: "Infrastructure",
    Verdict.UNSTABLE: "Waived jobs",
    Verdict.UNKNOWN: "Unexplained",
}


@dataclass(frozen=True)
class HealthMetrics:
    """How long trunk was green, how many jobs failed and why, and how long results took."""

    green: GreenTime
    figures: JobMetrics
    time_to_result: DurationStats
    failed_by_day: Counter[tuple[date, Verdict]]

    @property
    def failed(self) -> dict[Verdict, int]:
        """The number of failed jobs for each cause, over all the days."""
        days = self.failed_by_day.items()
        return {cause: sum(count for (_, verdict), count in days if verdict == cause) for cause in CAUSES}


def week_selection(repository: Repository, week: date, chosen: ReportFilter, days: int = 7) -> Selection:
    """Select a report's jobs in the `days` up to the week's end."""
    sunday = week_end(week).date() - timedelta(days=1)
    return Selection.up_to(
        repository, sunday, days, branch=chosen.branch, gpu=chosen.gpu, workflows=chosen.workflows, owner=chosen.owner
    )


def failed_gpu_hours(selection: Selection) -> float:
    """Return the GPU-hours of the selected jobs that failed. Each incident's GPU-hours are a part of them."""
    failed = selection.jobs().filter(failed=True).exclude(ENDS_BEFORE_START)
    return float(failed.aggregate(seconds=Sum(gpu_seconds()))["seconds"] or 0) / 3600


def health_metrics(selection: Selection) -> HealthMetrics:
    """Compute the health of the selected jobs."""
    failed = selection.jobs().filter(failed=True).exclude(ENDS_BEFORE_START)
    causes: Counter[tuple[date, Verdict]] = Counter()
    for day, verdict, count in failed.values_list(TruncDate("created_at"), "judgement__verdict").annotate(Count("id")):
        causes[day, Verdict(verdict or Verdict.UNKNOWN)] += count
    metrics, result_times = JOB_TIMES.get(selection)
    # Green time is of the default branch unless another is named.
    is_default = selection.branch == selection.repository.default_branch
    green = GREEN_TIME.get(replace(selection, branch="") if is_default else selection)
    return HealthMetrics(green, metrics, result_times, causes)


def _job_times(selection: Selection) -> tuple[JobMetrics, DurationStats]:
    """Return the selected jobs' metrics, and their runs' times from commit to result."""
    return job_metrics(selection, timed=["queue"]), time_to_result(selection)


JOB_TIMES = CachedFigure("job times", _job_times)
GREEN_TIME = CachedFigure("green time", trunk_green_time)
