"""What Jenkins says of its jobs and builds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class ListedBuild:
    """A build as it appears in the list of a job's builds."""

    number: int
    started_at: datetime | None


@dataclass(frozen=True)
class Revision:
    """The commit that a build tested."""

    sha: str
    """Empty if the build checked out nothing of this repository."""
    branch: str
    pull: int | None = None
    message: str = ""
    author: str = ""


@dataclass(frozen=True)
class BuildState:
    """A build's progress, times and agent. `result` is Jenkins's word, and None while it runs."""

    running: bool
    result: str | None
    queued_at: datetime | None
    started_at: datetime | None
    completed_at: datetime | None
    agent: str | None


@dataclass(frozen=True)
class Build:
    """A Jenkins build. `of_branch` says that its job is one branch of a multibranch project."""

    state: BuildState
    revision: Revision
    of_branch: bool
    is_pipeline: bool
    configurations: Mapping[str, str | None]
    """The result of each configuration of a matrix build, by its axes."""
    parameters: str = ""
    """Those that choose what is tested, as text."""


@dataclass(frozen=True)
class Listing:
    """The contents of a folder or a job. `has_branches` says that it is a multibranch project."""

    children: Sequence[tuple[str, ListedBuild | None]]
    """The name of each item in a folder, with its newest build if it is a job."""
    builds: Sequence[ListedBuild]
    has_branches: bool
