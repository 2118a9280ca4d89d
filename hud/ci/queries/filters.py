"""The choices of the filter bar."""

from dataclasses import dataclass

from hud.ci.queries.distinct import distinct_values
from hud.core.models import Repository
from hud.core.queries import sql

BRANCHES_AND_CONFIGS = """
    SELECT branch, NULL FROM hud_trunkcommit WHERE repository_id = %s AND position = 1
    UNION SELECT NULL, config FROM hud_lane WHERE repository_id = %s
"""


@dataclass(frozen=True)
class FilterChoices:
    """What the filter bar's lists offer."""

    branches: list[str]
    gpus: list[str]
    configs: list[str]


def filter_choices(repository: Repository) -> FilterChoices:
    """Return the repository's trunk branches, with the default one first, its GPU families and its configs."""
    rows = sql.select(BRANCHES_AND_CONFIGS, repository.pk, repository.pk)
    branches = {branch for branch, _ in rows if branch}
    return FilterChoices(
        branches=[repository.default_branch, *sorted(branches - {repository.default_branch}, reverse=True)],
        gpus=distinct_values(repository, "gpu"),
        configs=sorted(config for _, config in rows if config),
    )
