"""A self-hosted runner."""

from dataclasses import dataclass


@dataclass(eq=False)
class Runner:
    """A runner of the repository, or of its organization. `labels` are its custom ones."""

    name: str
    labels: list[str]
    of_organization: bool = False
