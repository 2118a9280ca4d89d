"""The filter bar: branch, GPU family, config and time."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q

from hud.ci.models import Lane, TrunkCommit, conditions
from hud.ci.queries.distinct import distinct_values
from hud.ci.queries.windows import Window
from hud.core.models import Repository


@dataclass(frozen=True)
class Filters:
    """What the reader chose in the filter bar. An empty field selects everything."""

    until: datetime
    """When the repository's newest job was created, so that old recordings and quiet weeks still show something."""
    days: int = 14
    branch: str = ""
    gpu: str = ""
    config: str = ""
    workflows: tuple[str, ...] = ()
    pinned: bool = False
    """The reader chose `until`, as the last microsecond of a UTC day. The window is then `days` whole days."""

    @property
    def since(self) -> datetime:
        """The start of the period."""
        since = self.until - timedelta(days=self.days)
        return since + timedelta(microseconds=1) if self.pinned else since

    @property
    def window(self) -> Window:
        """The period."""
        return Window(self.since, self.until)

    def hardware(self, job: str = "") -> Q:
        """Return the condition for the chosen GPU family, config and workflows.

        `job` is the path from the model being queried to its job, like `job__`.
        """
        wanted = {"gpu": self.gpu, "lane__config": self.config, "lane__workflow__in": self.workflows}
        return Q(**{job + field: value for field, value in wanted.items() if value})

    def jobs(self, job: str = "") -> Q:
        """Return the condition for every filter, with `job` as the path to the job."""
        chosen = self.hardware(job) & Q(**{f"{job}created_at__gte": self.since})
        if self.pinned:
            chosen &= Q(**{f"{job}created_at__lte": self.until})
        if self.branch:
            chosen &= Q(**{f"{job}branch": self.branch}) & conditions.on_any_branch(job)
        return chosen


@dataclass(frozen=True)
class FilterChoices:
    """What the filter bar's lists offer."""

    branches: list[str]
    gpus: list[str]
    configs: list[str]


def filter_choices(repository: Repository) -> FilterChoices:
    """Return the repository's trunk branches, with the default one first, its GPU families and its configs."""
    branches = set(TrunkCommit.objects.filter(repository=repository, position=1).values_list("branch", flat=True))
    configs = Lane.objects.filter(repository=repository).values_list("config", flat=True).distinct()
    return FilterChoices(
        branches=[repository.default_branch, *sorted(branches - {repository.default_branch}, reverse=True)],
        gpus=distinct_values(repository, "gpu"),
        configs=sorted(filter(None, configs)),
    )
