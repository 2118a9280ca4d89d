"""The choices of the filter bar."""

from dataclasses import dataclass

from hud.ci.models import Lane, TrunkCommit
from hud.ci.queries.distinct import distinct_values
from hud.core.models import Repository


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
