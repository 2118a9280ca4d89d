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
    return (
        (end - start).total_seconds()
        if start and end and timedelta() <= end - start <= MAX_PLAUSIBLE_DURATION
        else None
    )


class Origin(StrEnum):
    """What a run tested."""

    TRUNK = "trunk"
    """The default branch or a release branch."""
    PULL = "pull"
    BRANCH = "branch"
    """Any other branch or tag."""
    OTHER = "other"
    """Something else than the commit it names, like a run that a comment started."""


@dataclass(frozen=True)
class RepositoryRecord:
    id: int
    full_name: str
    default_branch: str
    private: bool
    html_url: str
    fork_of: str = ""


@dataclass(frozen=True)
class WorkflowRecord:
    id: int
    name: str
    file: str


@dataclass(frozen=True)
class CommitRecord:
    sha: str
    message: str
    author: str
    committed_at: datetime
    parent: str | None = None
    """The first parent."""


@dataclass(frozen=True)
class RunRecord:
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


@dataclass(frozen=True)
class Step:
    name: str
    status: str
    conclusion: str | None
    started_at: datetime | None
    completed_at: datetime | None

    @property
    def seconds(self) -> float | None:
        return seconds_between(self.started_at, self.completed_at)


@dataclass(frozen=True)
class JobRecord:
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
    merge_base: CommitRecord
    files: Sequence[str]
    """The first 300."""


@dataclass(frozen=True)
class ArtifactRecord:
    id: int
    name: str
    size: int
    expired: bool
    created_at: datetime | None
