"""Which jobs a figure is about, and when. Pages, the API, CSV files and email all count over a `Selection`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Protocol, Self

from django.db.models import Q, QuerySet
from django.utils import timezone

from hud.ci.models import Failure, Job, JobQuerySet, Lane, conditions
from hud.core.links import page_url
from hud.core.models import Repository
from ingest.records.ci import MAX_RUN_DURATION

DAY = timedelta(days=1)
DEFAULT_DAYS = 14
DEFAULT_LENGTH = DEFAULT_DAYS * DAY
DAY_CHOICES = (1, 3, 7, 14, 30, 90)
ALL_GPUS = "all"
"""In a query string, since some pages open on one family if none is named."""


class JobGroupKey(Protocol):
    """What the jobs in one group of a rollup share. `branch` is empty for pull requests."""

    @property
    def lane(self) -> int: ...
    @property
    def gpu(self) -> str | None: ...
    @property
    def branch(self) -> str: ...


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
    pinned: bool = False
    """The reader chose its last day. Otherwise a link to it follows the newest job."""
    owner: str = ""
    """Narrows lists of tests and incidents to the files of one owner. It selects no jobs."""

    @classmethod
    def through(cls, repository: Repository, since: datetime, last: datetime, **fields: Any) -> Self:
        """Select from `since` up to and including `last`."""
        return cls(repository, since, last + datetime.resolution, **fields)

    @classmethod
    def latest(cls, repository: Repository, days: int = DEFAULT_DAYS, **fields: Any) -> Self:
        """Select the days that end with the newest job, so that old recordings and quiet weeks show something."""
        newest = newest_job_time(repository) or timezone.now()
        return cls.through(repository, newest - days * DAY, newest, **fields)

    @classmethod
    def up_to(cls, repository: Repository, last_day: date, days: int, **fields: Any) -> Self:
        """Select the whole UTC days that end with `last_day`."""
        until = datetime.combine(last_day, time.min, UTC) + DAY
        return cls(repository, until - days * DAY, until, pinned=True, **fields)

    @property
    def last(self) -> datetime:
        """The latest time that it includes."""
        return self.until - datetime.resolution

    @property
    def days(self) -> int:
        """Its length, to the nearest day."""
        return round((self.until - self.since) / DAY)

    @property
    def dates(self) -> list[date]:
        """Every UTC date that it touches."""
        first = self.since.date()
        return [first + offset * DAY for offset in range((self.last.date() - first).days + 1)]

    @property
    def unfiltered(self) -> Self:
        """Every job of the same period."""
        return type(self)(self.repository, self.since, self.until, pinned=self.pinned)

    def split_into_days(self) -> tuple[Self, list[Self]]:
        """Return the whole UTC days of the period, which a daily rollup can give, and the hours left at its ends.

        The first is empty if the period has no whole day.
        """
        first = _midnight(self.since - datetime.resolution) + DAY
        end = _midnight(self.until)
        if first > end:
            return replace(self, until=self.since), [self]
        ends = replace(self, until=first), replace(self, since=end)
        return replace(self, since=first, until=end), [part for part in ends if part.since < part.until]

    def includes(self, at: datetime) -> bool:
        """Return whether a time is in the period."""
        return self.since <= at < self.until

    def during(self, field: str) -> dict[str, datetime]:
        """Return the lookups for a time field to be in the period."""
        return {f"{field}__gte": self.since, f"{field}__lt": self.until}

    def hardware(self, path: str = "") -> Q:
        """Match the GPU family, config and workflows. `path` leads from the queried model to its job, like `job__`."""
        return _nonempty(path, gpu=self.gpu, lane__config=self.config, lane__workflow__in=self.workflows)

    @property
    def of_lanes(self) -> Q:
        """The conditions that a job shares with its lane's run."""
        return self._of_lanes("")

    def _of_lanes(self, path: str) -> Q:
        on_branch = conditions.on_any_branch(path) if self.branch else Q()
        return self.hardware(path) & _nonempty(path, branch=self.branch, lane__in=self.lanes) & on_branch

    def filters(self, path: str = "") -> Q:
        """Match every field but the period, with `path` as in `hardware`."""
        return self._of_lanes(path) & _nonempty(path, pool=self.pool, pull=self.pull, host=self.host)

    def condition(self, path: str = "") -> Q:
        """Match every field and the period, with `path` as in `hardware`."""
        return self.filters(path) & Q(**self.during(f"{path}created_at"))

    def group_filter(self) -> Callable[[JobGroupKey], bool]:
        """Return a test of whether a rollup's group of jobs has the GPU family, branch and lanes that are selected."""
        of_lanes = _nonempty("", config=self.config, workflow__in=self.workflows, pk__in=self.lanes)
        lanes = Lane.objects.filter(of_lanes, repository=self.repository)
        lane_ids = set(lanes.values_list("id", flat=True)) if of_lanes else None
        return lambda group: (
            self.gpu in ("", group.gpu)
            and self.branch in ("", group.branch)
            and (lane_ids is None or group.lane in lane_ids)
        )

    def jobs(self) -> JobQuerySet:
        """Return the matching jobs that were created in the period."""
        return Job.objects.filter(self.condition(), repository=self.repository)

    def at_any_time(self) -> JobQuerySet:
        """Return the jobs that match every field but the period."""
        return Job.objects.filter(self.filters(), repository=self.repository)

    def of_its_runs(self) -> JobQuerySet:
        """Return the matching jobs of the runs created in the period, so that no run is cut in two."""
        return self.at_any_time().filter(
            created_at__gte=self.since, created_at__lt=self.until + MAX_RUN_DURATION, **self.during("run__created_at")
        )

    def failures(self) -> QuerySet[Failure]:
        """Return the failures of its jobs. A failure has its job's time, so only the other fields join the job."""
        return Failure.objects.filter(self.filters("job__"), repository=self.repository, **self.during("happened_at"))

    def query(self) -> dict[str, Any]:
        """Return the query string's parameters with which a page selects the same jobs."""
        parameters = {
            "gpu": self.gpu or ALL_GPUS,
            "branch": self.branch,
            "config": self.config,
            "workflow": list(self.workflows),
            "pool": self.pool,
            "host": self.host,
            "lane": list(self.lanes),
            "owner": self.owner,
            "days": self.days if self.pinned or self.days != DEFAULT_DAYS else None,
            "until": self.last.date() if self.pinned else None,
        }
        return {name: value for name, value in parameters.items() if value}

    def url(self, page: str, *arguments: object, **query: object) -> str:
        """Return the path of one of the repository's pages under this selection. `query` adds to it, or overrides."""
        return page_url(self.repository, page, *arguments, **self.query() | query)


def newest_job_time(repository: Repository) -> datetime | None:
    """Return when the repository's newest job was created, or None if it has none."""
    times = Job.objects.filter(repository=repository).order_by("-created_at").values_list("created_at", flat=True)
    return next(iter(times[:1]), None)


def _midnight(at: datetime) -> datetime:
    return datetime.combine(at.astimezone(UTC).date(), time.min, UTC)


def _nonempty(path: str, **lookups: Any) -> Q:
    """Build a condition from the lookups that have a value."""
    return Q(**{path + lookup: value for lookup, value in lookups.items() if value})
