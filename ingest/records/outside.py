"""Runs and jobs of any CI but GitHub Actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ingest.records.ci import COMPLETED, CommitRecord, Origin, Step

UNKNOWN = "unknown"
"""The conclusion of a job that has ended, with nothing to say how."""


@dataclass(frozen=True)
class ExternalJob:
    name: str
    conclusion: str | None
    """In GitHub's words: success, failure, cancelled, skipped or timed_out."""
    key: str = ""
    """Tells it from the other jobs of its run."""
    status: str = COMPLETED
    attempt: int = 1
    queued_at: datetime | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    host: str | None = None
    pool: str | None = None
    steps: Sequence[Step] = ()


@dataclass(frozen=True)
class ExternalRun:
    key: str
    """The same whenever, and by whichever way, this run is seen."""
    workflow: str
    series: str
    """A later run of the same series on the same commit takes an earlier one's place."""
    title: str
    event: str
    sha: str
    """Empty if the run does not say what it tested."""
    branch: str
    created_at: datetime
    jobs: Sequence[ExternalJob]
    pull: int | None = None
    origin: Origin | None = None
    """By default it follows from the commit, the pull request and the branch."""
    links: Sequence[tuple[str, str]] = ()
    secondhand: bool = False
    commit: CommitRecord | None = None
    target: str = ""
    merge_base: str | None = None
    """Of the pull request, for a repository that GitHub is not asked about."""
