"""One week under one filter: its metrics, and the paths of the pages that show them."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Self

from hud.ci.queries.selections import Selection
from hud.core.analysis.formatting import count_text
from hud.core.analysis.weeks import WEEK, week_start
from hud.core.models import Repository
from hud.lanes.queries.job_metrics import JobMetrics, job_metrics
from hud.mail.analysis import MIN_DAYS_TO_COMPARE
from hud.mail.models import ReportFilter
from hud.mail.queries.health import HealthMetrics, failed_gpu_hours, health_metrics, week_selection
from hud.mail.queries.owned_failures import OwnedJob, owned_jobs
from hud.sync.queries.gaps import sync_gaps
from hud.usage.analysis.gpu_time import GpuTime
from hud.usage.queries import total_gpu_time

PAGES_OF_JOBS = ("health", "utilization", "hosts", "host")
"""These pages take a branch and workflows. The others are narrowed by GPU family and owner alone."""


@dataclass(frozen=True)
class ReportWeek:
    """The data of one week under a report's filter, each part queried once."""

    repository: Repository
    monday: date
    """Its first day, which is a Monday unless `HUD_WEEK_START` names another."""
    chosen: ReportFilter

    @cached_property
    def before(self) -> Self:
        """The week before, under the same filter."""
        return type(self)(self.repository, self.monday - WEEK, self.chosen)

    @property
    def branch(self) -> str:
        """The branch whose green time is reported."""
        return self.chosen.branch or self.repository.default_branch

    @property
    def selection(self) -> Selection:
        """This week's jobs."""
        return week_selection(self.repository, self.monday, self.chosen)

    @property
    def two_weeks(self) -> Selection:
        """The jobs of this week and the week before."""
        return week_selection(self.repository, self.monday, self.chosen, 14)

    @cached_property
    def health(self) -> HealthMetrics:
        """The week's headline metrics."""
        return health_metrics(self.selection)

    @cached_property
    def gpu_time(self) -> GpuTime:
        """The GPU time that the week's jobs used and wasted."""
        return total_gpu_time(self.selection)

    @cached_property
    def failed_gpu_hours(self) -> float:
        """The GPU-hours of the week's failed jobs."""
        return failed_gpu_hours(self.selection)

    @cached_property
    def owned_jobs(self) -> list[OwnedJob]:
        """The week's jobs in which tests of the filter's owner failed or flaked."""
        return owned_jobs(self.selection)

    def day(self, day: date) -> Selection:
        """Select the jobs of one day."""
        start = week_start(day)
        return replace(self.selection, since=start, until=start + timedelta(days=1))

    @cached_property
    def days(self) -> dict[date, JobMetrics]:
        """The metrics of each day that has jobs."""
        metrics = {day: job_metrics(self.day(day), timed=["queue"]) for day in self.selection.dates}
        return {day: figures for day, figures in metrics.items() if figures.jobs}

    @property
    def is_comparable(self) -> bool:
        """Whether this week and the week before both have jobs on enough days to be compared."""
        return min(len(self.days), len(self.before.days)) >= MIN_DAYS_TO_COMPARE

    @cached_property
    def is_whole(self) -> bool:
        """Whether all of the week is stored: syncing left no gap, and the filter's jobs began by its first day."""
        first_day = self.day(self.monday)
        return not self.gaps and first_day.at_any_time().filter(created_at__lt=first_day.until).exists()

    @cached_property
    def gaps(self) -> list[str]:
        """A sentence for each part of the week that has not been synced."""
        return sync_gaps(self.selection)

    @property
    def notes(self) -> list[str]:
        """What is missing from this week's data, and what is therefore not compared."""
        before = self.before
        if not self.is_comparable:
            name, days = ("this", self.days) if len(self.days) < len(before.days) else ("the previous", before.days)
            has = f"jobs on only {count_text(len(days), 'day')}" if days else "no jobs"
            return [*self.gaps, f"Not compared: {name} week has {has}."]
        if self.is_whole and before.is_whole:
            return []
        which = "the previous" if self.is_whole else "this"
        return [*self.gaps, f"Totals are not compared: {which} week is incomplete."]

    @property
    def has_data(self) -> bool:
        """Whether any job is stored for the week."""
        return self.health.figures.jobs > 0

    def path(self, page: str, days: int = 7, **query: object) -> str:
        """Return the path of the page with this URL name, pinned to this week and this filter."""
        chosen = self.chosen if page in PAGES_OF_JOBS else ReportFilter(self.chosen.gpu, owner=self.chosen.owner)
        return week_selection(self.repository, self.monday, chosen, days).url(page, **query)
