"""One week under one filter: its metrics, and the paths of the pages that show them."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

from hud.ci.queries.selections import Selection
from hud.core.analysis.weeks import WEEK
from hud.core.models import Repository
from hud.mail.models import ReportFilter
from hud.mail.queries.health import HealthMetrics, health_metrics, week_selection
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
    def gaps(self) -> list[str]:
        """A sentence for each part of the week that has not been synced."""
        return sync_gaps(self.selection)

    @property
    def has_data(self) -> bool:
        """Whether any job is stored for the week."""
        return self.health.figures.jobs > 0

    def path(self, page: str, days: int = 7, **query: object) -> str:
        """Return the path of the page with this URL name, pinned to this week and this filter."""
        chosen = self.chosen if page in PAGES_OF_JOBS else ReportFilter(self.chosen.gpu, owner=self.chosen.owner)
        return week_selection(self.repository, self.monday, chosen, days).url(page, **query)
