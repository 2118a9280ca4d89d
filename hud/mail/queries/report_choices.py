"""What a report can be filtered by."""

from dataclasses import dataclass

from hud.ci.models import Lane
from hud.ci.queries.filters import filter_choices
from hud.core.models import Repository


@dataclass(frozen=True)
class ReportChoices:
    """The values that a report's filter can take."""

    gpus: list[str]
    branches: list[str]
    workflows: list[str]


def report_choices(repository: Repository) -> ReportChoices:
    """Return the repository's GPU families, branches and workflows."""
    choices = filter_choices(repository)
    workflows = Lane.objects.filter(repository=repository).values_list("workflow", flat=True).distinct()
    return ReportChoices(choices.gpus, choices.branches, sorted(workflows, key=str.lower))
