"""The filter bar: branch, GPU family, config and time."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q

from hud.ci.models import Lane, TrunkCommit
from hud.ci.queries.distinct import distinct_values
from hud.ci.queries.windows import Window
from hud.core.models import Repository
from ingest.records.ci import Origin


@dataclass(frozen=True)
class Filters:
    until: datetime
    """When the repository's newest job was created, so that old recordings and quiet weeks still show something."""
    days: int = 14
    branch: str = ""
    gpu: str = ""
    config: str = ""
    workflows: tuple[str, ...] = ()
    pinned: bool = False
    """The reader chose `until`, as the last moment of a UTC day. The window is then `days` whole days."""

    @property
    def since(self) -> datetime:
        return self.until - timedelta(days=self.days, microseconds=-self.pinned)

    @property
    def window(self) -> Window:
        return Window(self.since, self.until)

    def hardware(self, job: str = "") -> Q:
        """`job` is the path from the model being queried to its job, like `job__`."""
        wanted = {"gpu": self.gpu, "lane__config": self.config, "lane__workflow__in": self.workflows}
        return Q(**{job + field: value for field, value in wanted.items() if value})

    def jobs(self, job: str = "") -> Q:
        chosen = self.hardware(job) & Q(**{f"{job}created_at__gte": self.since})
        if self.pinned:
            chosen &= Q(**{f"{job}created_at__lte": self.until})
        if self.branch:
            chosen &= Q(**{f"{job}branch": self.branch, f"{job}origin__in": (Origin.TRUNK, Origin.BRANCH)})
        return chosen


@dataclass(frozen=True)
class FilterChoices:
    branches: list[str]
    gpus: list[str]
    configs: list[str]


def filter_choices(repository: Repository) -> FilterChoices:
    branches = set(TrunkCommit.objects.filter(repository=repository, position=1).values_list("branch", flat=True))
    configs = Lane.objects.filter(repository=repository).values_list("config", flat=True).distinct()
    return FilterChoices(
        branches=[repository.default_branch, *sorted(branches - {repository.default_branch}, reverse=True)],
        gpus=distinct_values(repository, "gpu"),
        configs=sorted(filter(None, configs)),
    )
