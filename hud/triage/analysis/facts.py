"""The inputs of the triage rules: plain facts about jobs, failures and pull requests."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from hud.triage.analysis.thresholds import THRESHOLDS
from ingest.parsers.conventions import load_conventions
from ingest.records.ci import Origin
from ingest.records.failures import FailureKind

DAY = timedelta(days=1)
UNKNOWN_AUTHOR = "?"
"""Forks' jobs whose author is not known count as one author's."""


@dataclass(slots=True, eq=False)
class JobFacts:
    """One job: what code it tested, where it ran and how it ended."""

    id: int
    lane: int
    at: datetime
    sha: str
    origin: str
    branch: str
    pull: int | None = None
    gpu: str | None = None
    shard: int | None = None
    num_shards: int | None = None
    pool: str | None = None
    host: str | None = None
    gpu_uuids: Collection[str] = ()
    passed: bool = False
    failed: bool = False
    stopped_early: bool = False
    started_at: datetime | None = None
    merged_onto: str | None = None
    from_fork: bool = False
    mode: str = ""
    failed_step: str = ""
    """The name of the first step that failed."""
    author: str = ""
    """The author of its pull request."""
    target: str = ""
    """The trunk branch that its pull request is judged against."""
    base: str | None = None
    """The commit of that branch which the tested code contains."""
    verification_modes: Collection[str] = field(default_factory=lambda: load_conventions().jobs.verification_modes)
    """The modes whose jobs only repeat disabled tests."""
    files: Collection[str] = ()
    """The files that its pull request edits."""
    # Not properties, since the rules read these in their innermost loops.
    on_trunk: bool = field(init=False)
    change: str = field(init=False)
    """The trunk commit's SHA, or `#number` for a pull request, all of whose pushes are one change."""
    is_evidence: bool = field(init=False)
    """Whether its result can judge other jobs. The rest test other code than they name, or only disabled tests."""

    def __post_init__(self) -> None:
        self.on_trunk = self.origin == Origin.TRUNK
        self.change = self.sha if self.on_trunk else f"#{self.pull or self.branch}"
        self.is_evidence = self.origin != Origin.OTHER and self.mode not in self.verification_modes

    @property
    def source(self) -> str:
        """What the job counts as when failures are counted: its pull request's author, or else its change."""
        return self.author or (UNKNOWN_AUTHOR if self.from_fork else self.change)

    @property
    def track(self) -> tuple[int, str | None]:
        """The job's lane and GPU family.

        A test can be broken in one lane or on one GPU family alone, so only runs of one track form a sequence.
        """
        return self.lane, self.gpu

    @property
    def machine(self) -> str | None:
        """The host's name or, for a pod, its lowest GPU UUID."""
        return self.host or min(self.gpu_uuids, default=None)

    @property
    def began(self) -> datetime:
        """The job's start time, or `at` if that is not known."""
        return self.started_at or self.at

    def repeats(self, other: "JobFacts") -> bool:
        """Return whether `other` is another job that ran the same code in the same lane and GPU family."""
        same_merge = self.merged_onto == other.merged_onto or not (self.merged_onto and other.merged_onto)
        same_commit = bool(self.sha) and self.sha == other.sha
        return self.id != other.id and same_commit and self.track == other.track and same_merge


class MachineFault(NamedTuple):
    """A suspect host or pool."""

    name: str
    is_pool: bool
    reason: str


@dataclass(slots=True, eq=False)
class FailureFacts:
    """One failure in one job."""

    id: int
    job: JobFacts
    test: str | None
    digest: str
    """Identifies the error's signature."""
    kind: str = FailureKind.TEST
    generic: bool = False
    """The error names no cause, such as a bare exit code."""
    recovered: bool = False
    """It passed on a retry in the same job."""
    signature: str = ""
    fault: MachineFault | None = None
    """Set when this is the usual error of the machine that it ran on."""
    edited: bool = False
    """Its pull request edits the test, or is a fork's and edits the CI's set-up. So it is no evidence for others."""
    merged_at: int | None = None
    """The position on trunk at which its pull request landed, if it did so with the very commit that failed."""
    equal_tests: Sequence[str] = ()
    """In the host review, more tests that it stands for, since all their failures are like those of `test`."""


@dataclass(frozen=True)
class PullRequestFacts:
    """The pull request that is being judged."""

    files: Collection[str] = ()
    landings: Collection[int] = ()
    """The positions on its target branch at which it was merged."""
    fixes: Collection[int] = ()
    """The issues that it says it fixes."""
    base_at: datetime | None = None


class TimeSpan(NamedTuple):
    """A period that includes `since` and excludes `until`."""

    since: datetime
    until: datetime

    def contains(self, moment: datetime) -> bool:
        """Return whether a time is in the period."""
        return self.since <= moment < self.until


def start_of_day(moment: datetime) -> datetime:
    """Return midnight UTC of the given time's day."""
    return datetime.combine(moment.astimezone(UTC).date(), time(), UTC)


def evidence_span(at: datetime, base_at: datetime | None = None) -> TimeSpan:
    """Return the period whose runs are evidence for a job that ran `at`, on a merge base from `base_at`.

    It is anchored on the job, never on the clock, and covers whole days, so that a day's failures share one history.
    """
    day = start_of_day(at)
    since = day - THRESHOLDS.look_back
    if base_at and base_at >= day - THRESHOLDS.oldest_base:
        since = min(since, start_of_day(base_at) - THRESHOLDS.nearby)
    return TimeSpan(since, day + DAY + THRESHOLDS.look_ahead)


def sparse_evidence_span(at: datetime) -> TimeSpan:
    """Return the longer period for a failure of a trunk that seldom runs."""
    day = start_of_day(at)
    return TimeSpan(day - THRESHOLDS.sparse_look_back, day + DAY + THRESHOLDS.sparse_window)


MAX_EVIDENCE_SPAN = DAY + max(
    THRESHOLDS.oldest_base + THRESHOLDS.nearby + THRESHOLDS.look_ahead,
    THRESHOLDS.sparse_look_back + THRESHOLDS.sparse_window,
)
