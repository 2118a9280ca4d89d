"""What a report can be filtered by."""

from collections.abc import Sequence
from dataclasses import dataclass

from hud.ci.models import Lane
from hud.ci.queries.filters import filter_choices
from hud.core.models import Repository
from hud.owners.queries import known_owners


@dataclass(frozen=True)
class ReportChoices:
    """The values that a report's filter can take."""

    gpus: list[str]
    branches: list[str]
    workflows: list[str]
    owners: Sequence[str] = ()


def report_choices(repository: Repository) -> ReportChoices:
    """Return the repository's GPU families, branches, workflows and owners of tests."""
    choices = filter_choices(repository)
    workflows = Lane.objects.filter(repository=repository).values_list("workflow", flat=True).distinct()
    return ReportChoices(choices.gpus, choices.branches, sorted(workflows, key=str.lower), known_owners(repository))
