"""Which jobs a metric is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from django.db.models import Q

from hud.ci.models import Job, JobQuerySet, conditions
from hud.ci.queries.filters import Filters
from hud.ci.queries.windows import Window
from hud.core.models import Repository
from ingest.records.ci import MAX_RUN_DURATION


@dataclass(frozen=True)
class Selection:
    """The jobs created from `since` up to, but not at, `until`. An empty field selects everything."""

    repository: Repository
    since: datetime
    until: datetime
    gpu: str = ""
    branch: str = ""
    """Leaves out the pull requests that target it."""
    workflows: Sequence[str] = ()
    pool: str = ""
    pull: int | None = None
    config: str = ""
    host: str = ""
    lanes: Sequence[int] = ()

    @classmethod
    def over(cls, repository: Repository, window: Window, **fields: Any) -> Self:
        """Build a selection of a window, which includes its end."""
        return cls(repository, window.since, window.until + timedelta(microseconds=1), **fields)

    @classmethod
    def filtered(cls, repository: Repository, filters: Filters, **narrowed: Any) -> Self:
        """Build a selection from the filter bar, narrowed by any other fields."""
        chosen = {name: getattr(filters, name) for name in ("gpu", "branch", "config", "workflows")}
        return cls.over(repository, filters.window, **chosen, **narrowed)

    @property
    def window(self) -> Window:
        """Its period, as a window that includes its end."""
        return Window(self.since, self.until - timedelta(microseconds=1))

    @property
    def of_lanes(self) -> Q:
        """The conditions that a job shares with its lane's run."""
        return _nonempty(
            gpu=self.gpu,
            branch=self.branch,
            origin__in=conditions.BRANCH_ORIGINS if self.branch else (),
            lane__workflow__in=self.workflows,
            lane__config=self.config,
            lane__in=self.lanes,
        )

    def at_any_time(self) -> JobQuerySet:
        """Return the jobs that match every field but the period."""
        of_jobs = _nonempty(pool=self.pool, pull=self.pull, host=self.host)
        return Job.objects.filter(self.of_lanes, of_jobs, repository=self.repository)

    def of_its_runs(self) -> JobQuerySet:
        """Return the matching jobs of the runs created in the period, so that no run is cut in two."""
        runs = {"run__created_at__gte": self.since, "run__created_at__lt": self.until}
        return self.at_any_time().filter(
            created_at__gte=self.since, created_at__lt=self.until + MAX_RUN_DURATION, **runs
        )

    def jobs(self) -> JobQuerySet:
        """Return the matching jobs that were created in the period."""
        return self.at_any_time().filter(created_at__gte=self.since, created_at__lt=self.until)


def _nonempty(**lookups: Any) -> Q:
    """Build a condition from the lookups that have a value."""
    return Q(**{key: value for key, value in lookups.items() if value})
