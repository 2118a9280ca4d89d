"""Runs and jobs of any CI but GitHub Actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ingest.records.ci import COMPLETED, CommitRecord, Origin, Step

UNKNOWN = "unknown"
"""The conclusion of a job that has ended, with nothing to say how."""


@dataclass(frozen=True)
class ExternalJob:
    """A job of a CI other than GitHub Actions."""

    name: str
    conclusion: str | None
    """In GitHub's words: success, failure, cancelled, skipped or timed_out."""
    key: str = ""
    """Distinguishes it from the other jobs of its run."""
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
    """A run of a CI other than GitHub Actions, with its jobs."""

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
    """Pairs of a label and a URL."""
    secondhand: bool = False
    """Whether it is known only from a bot's comment."""
    commit: CommitRecord | None = None
    target: str = ""
    """The pull request's base branch."""
    merge_base: str | None = None
    """The pull request's merge base, for a repository that GitHub is not asked about."""
    ancestry: Sequence[CommitRecord] = ()
    """The commit and its first parents, newest first, for such a repository too."""
    parameters: str | None = None
    """What it was asked to test, if this source knows: see `ingest.parsers.run_parameters`."""
