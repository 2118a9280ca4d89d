"""One week under one filter: its figures, and the addresses of the pages that show them."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

from hud.ci.queries.filters import Filters
from hud.ci.queries.selections import Selection
from hud.core.analysis.weeks import WEEK
from hud.core.models import Repository
from hud.mail.models import ReportFilter
from hud.mail.queries.health import HealthMetrics, health_metrics, week_filters
from hud.mail.services.links import page_path
from hud.sync.queries.gaps import sync_gaps
from hud.usage.analysis.gpu_time import GpuTime
from hud.usage.queries import total_gpu_time

PAGES_OF_JOBS = ("health", "utilization")
"""The others are narrowed by GPU family alone."""


@dataclass(frozen=True)
class ReportWeek:
    repository: Repository
    monday: date
    chosen: ReportFilter

    @cached_property
    def before(self) -> Self:
        return type(self)(self.repository, self.monday - WEEK, self.chosen)

    @property
    def branch(self) -> str:
        return self.chosen.branch or self.repository.default_branch

    @property
    def filters(self) -> Filters:
        return week_filters(self.monday, self.chosen)

    @property
    def two_weeks(self) -> Filters:
        """With the week before."""
        return week_filters(self.monday, self.chosen, 14)

    @property
    def selection(self) -> Selection:
        return Selection.filtered(self.repository, self.filters)

    @cached_property
    def health(self) -> HealthMetrics:
        return health_metrics(self.repository, self.filters)

    @cached_property
    def gpu_time(self) -> GpuTime:
        return total_gpu_time(self.selection)

    @cached_property
    def gaps(self) -> list[str]:
        return sync_gaps(self.repository, self.filters.window)

    @property
    def has_data(self) -> bool:
        return self.health.figures.jobs > 0

    def path(self, page: str, days: int = 7, **query: object) -> str:
        """It shows this week whenever it is opened."""
        chosen: dict[str, object] = {"gpu": self.chosen.gpu or "all"}
        if page in PAGES_OF_JOBS:
            chosen |= {"branch": self.chosen.branch, "workflow": self.chosen.workflows}
        return page_path(self.repository, page, **chosen, days=days, until=self.filters.until.date(), **query)
