"""What a CI service says about a repository. Statuses and conclusions are text, so that new values are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

COMPLETED = "completed"
MAX_JOB_DURATION = timedelta(days=6)
"""GitHub's limits: a day in the queue, and five on a self-hosted runner."""
MAX_RUN_DURATION = timedelta(days=35)
MAX_PLAUSIBLE_DURATION = timedelta(days=365)
"""A job or a step that seems to take longer has a wrong time, such as 1970 for one that was never set."""


def seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    """Return the seconds from `start` to `end`, or None if one is missing or the result is negative or implausible."""
    if start and end and timedelta() <= end - start <= MAX_PLAUSIBLE_DURATION:
        return (end - start).total_seconds()
    return None


class Origin(StrEnum):
    """What a run tested."""

    TRUNK = "trunk"
    """The default branch or a release branch."""
    PULL = "pull"
    BRANCH = "branch"
    """Any other branch or tag."""
    OTHER = "other"
    """Not the commit that it names, like a run that a comment started, or only part of it, like a bisection's."""


@dataclass(frozen=True)
class RepositoryRecord:
    """A repository on GitHub. `fork_of` is the full name of its parent, if it is a fork."""

    id: int
    full_name: str
    default_branch: str
    private: bool
    html_url: str
    fork_of: str = ""


@dataclass(frozen=True)
class WorkflowRecord:
    """A workflow. `file` is the name of its YAML file, without the folder."""

    id: int
    name: str
    file: str


@dataclass(frozen=True)
class CommitRecord:
    """A commit."""

    sha: str
    message: str
    author: str
    committed_at: datetime
    parent: str | None = None
    """The first parent."""


@dataclass(frozen=True)
class RunRecord:
    """A workflow run, as of its newest attempt."""

    id: int
    workflow_id: int
    workflow: str
    title: str
    attempt: int
    event: str
    branch: str
    head_repository: str
    from_fork: bool
    open_pulls: Sequence[int]
    """Pull requests of this repository that are open on the run's branch now, not when it ran."""
    commit: CommitRecord
    status: str
    conclusion: str | None
    created_at: datetime
    updated_at: datetime
    number: int = 0
    """It counts the workflow's runs. 0 if unknown."""


@dataclass(frozen=True)
class Step:
    """One step of a job."""

    name: str
    status: str
    conclusion: str | None
    started_at: datetime | None
    completed_at: datetime | None

    @property
    def seconds(self) -> float | None:
        """How long the step took, or None if that is unknown."""
        return seconds_between(self.started_at, self.completed_at)


@dataclass(frozen=True)
class JobRecord:
    """A job in one attempt of a run."""

    id: int
    attempt: int
    name: str
    status: str
    conclusion: str | None
    created_at: datetime | None
    started_at: datetime | None
    completed_at: datetime | None
    labels: Sequence[str]
    runner_name: str | None
    runner_group: str | None
    steps: Sequence[Step]
    check_run_id: int
    problems: Sequence[str] = ()
    """Fields that could not be understood."""


@dataclass(frozen=True)
class PullRecord:
    """A pull request."""

    number: int
    title: str
    body: str
    author: str
    state: str
    labels: Sequence[str]
    base_branch: str
    base_sha: str
    head_repository: str
    head_branch: str
    head_sha: str
    merge_commit_sha: str | None
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None
    merged_at: datetime | None


@dataclass(frozen=True)
class CommitComparison:
    """The merge base of two commits, and the files changed since it."""

    merge_base: CommitRecord
    files: Sequence[str]
    """The paths of the first 300 changed files."""


@dataclass(frozen=True)
class ArtifactRecord:
    """A file that a run uploaded to GitHub. `size` is in bytes."""

    id: int
    name: str
    size: int
    expired: bool
    created_at: datetime | None
