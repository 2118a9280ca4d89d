"""The objects of a simulated repository. Each carries its time, so the repository can be shown as of any time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Flag, auto

from hud.simulator.comments import Comment

Content = bytes | Callable[[], bytes]


def read_content(content: Content) -> bytes:
    """Return the bytes of a log or an artifact, generating them if they are lazy."""
    return content if isinstance(content, bytes) else content()


class Store(Flag):
    """Where a log or an artifact can be downloaded."""

    GITHUB = auto()
    S3 = auto()
    BOTH = GITHUB | S3


@dataclass(eq=False, slots=True)
class Commit:
    """A commit, pushed at the time `at`. `parents` are SHAs, and `files` the paths that it changes."""

    sha: str
    at: datetime
    parents: list[str]
    message: str
    author: str
    files: list[str]


@dataclass(eq=False, slots=True)
class Issue:
    """An issue with its comments."""

    number: int
    title: str
    body: str
    author: str
    labels: list[str]
    created_at: datetime
    closed_at: datetime | None = None
    edited_at: datetime | None = None
    comments: list[Comment] = field(default_factory=list)
    locked: bool = False

    def comments_at(self, now: datetime) -> list[Comment]:
        """Return the comments that had been written by `now`."""
        return [comment for comment in self.comments if comment.created_at <= now]

    def is_closed(self, now: datetime) -> bool:
        """Return whether it had been closed by `now`."""
        return self.closed_at is not None and self.closed_at <= now

    def labels_at(self, now: datetime) -> list[str]:
        """Return its labels as of `now`."""
        return self.labels

    def updated_at(self, now: datetime) -> datetime:
        """Return when it or one of its comments last changed, as of `now`."""
        times = (self.created_at, self.closed_at, self.edited_at, *(item.updated_at for item in self.comments))
        return max(at for at in times if at and at <= now)


@dataclass(eq=False, slots=True, kw_only=True)
class Pull(Issue):
    """A pull request. `heads` lists the commits that were pushed to it, oldest first."""

    branch: str
    base_branch: str
    base_commit: Commit
    fork: str | None = None
    heads: list[Commit] = field(default_factory=list)
    # Set only by GitHub's merge button. PyTorch's bot closes the PR and labels it instead.
    merge_commit: Commit | None = None
    closing_labels: list[str] = field(default_factory=list)
    draft: bool = False
    maintainer_can_modify: bool = True
    # By login: `APPROVED` or `CHANGES_REQUESTED`.
    reviews: dict[str, str] = field(default_factory=dict)
    # The branch of its merge group, while it is in the merge queue.
    queue_branch: str = ""

    @property
    def head_branch(self) -> str:
        """Its key in `World.branches`, which for a fork starts with the owner."""
        return f"{self.fork.partition('/')[0]}:{self.branch}" if self.fork else self.branch

    @property
    def head(self) -> Commit:
        """The commit that was pushed last."""
        return self.heads[-1]

    def heads_at(self, now: datetime) -> list[Commit]:
        """Return the heads that had been pushed by `now`, and at least the first."""
        return [head for head in self.heads if head.at <= now] or self.heads[:1]

    def labels_at(self, now: datetime) -> list[str]:
        """Return its labels as of `now`, with the `closing_labels` once it is closed."""
        return self.labels + self.closing_labels if self.is_closed(now) else self.labels

    def updated_at(self, now: datetime) -> datetime:
        """Return when it last changed or was pushed to, as of `now`."""
        return max(Issue.updated_at(self, now), self.heads_at(now)[-1].at)


@dataclass(frozen=True, slots=True)
class Protection:
    """What a branch requires of a pull request. As on GitHub, an administrator's merge bypasses it."""

    checks: tuple[str, ...] = ()
    approvals: int = 0
    up_to_date: bool = False
    merge_queue: bool = False


@dataclass(eq=False, slots=True)
class Workflow:
    """A GitHub Actions workflow."""

    id: int
    name: str
    path: str
    run_count: int = 0
    # Adds the jobs of a run that was dispatched.
    on_dispatch: Callable[[Run], object] | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Step:
    """One step of a job.

    Steps run back to back from the job's start. One with no conclusion never ends, as on a lost runner.
    """

    name: str
    seconds: float = 1
    conclusion: str | None = "success"


@dataclass(eq=False, slots=True)
class Job:
    """One attempt at a job, with the conclusion that it will have once it completes."""

    id: int
    run: Run = field(repr=False)
    name: str
    attempt: int
    conclusion: str
    created_at: datetime
    started_at: datetime
    seconds: float
    labels: list[str]
    runner: str | None
    steps: list[Step]
    log: Content | None = field(repr=False)
    annotations: list[str]
    log_expired: bool = False
    store: Store = Store.GITHUB
    # Keeps the job in one status whatever the time: stuck in the queue, or a value that clients do not know.
    status: str | None = None

    @property
    def completed_at(self) -> datetime:
        """The time at which the job ends."""
        return self.started_at + timedelta(seconds=self.seconds)

    def status_at(self, now: datetime) -> str:
        """Return `queued`, `in_progress` or `completed` as of `now`, unless `status` overrides it."""
        if self.status:
            return self.status
        if now >= self.completed_at:
            return "completed"
        return "in_progress" if now >= self.started_at else "queued"


@dataclass(eq=False, slots=True)
class Artifact:
    """A file that a run uploads at the time `at`."""

    id: int
    run: Run = field(repr=False)
    name: str
    content: Content = field(repr=False)
    at: datetime
    size: int
    expired: bool = False
    store: Store = Store.GITHUB

    @property
    def s3_name(self) -> str:
        """The artifact's file name on S3.

        S3 keeps the attempt in the folder, not in the name.
        """
        return self.name.replace(f"-runattempt{self.run.attempt_at(self.at)}-", "-")


@dataclass(frozen=True, slots=True)
class Deferred:
    """A placeholder for a run's jobs and artifacts, which `fill` creates when they are first needed."""

    fill: Callable[[Run], None]
    completed_at: datetime
    conclusion: str


@dataclass(frozen=True, slots=True)
class RunState:
    """The status and conclusion of one attempt of a run, at some time."""

    attempt: int
    status: str
    conclusion: str | None
    updated_at: datetime


@dataclass(eq=False, slots=True)
class Run:
    """A workflow run, with the jobs and artifacts of all its attempts."""

    id: int
    workflow: Workflow
    number: int
    commit: Commit
    event: str
    branch: str
    created_at: datetime
    pull: Pull | None = field(default=None, repr=False)
    rerun_times: list[datetime] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list, repr=False)
    artifacts: list[Artifact] = field(default_factory=list, repr=False)
    # These two override what the jobs imply.
    status: str | None = None
    conclusion: str | None = None
    deferred: Deferred | None = field(default=None, repr=False)
    # What `run-name` gives. GitHub shows it in place of the workflow's name too.
    title: str = ""
    # Set once the workflow is renamed: a run keeps the name that it started with.
    former_name: str = ""
    # What it was dispatched with.
    inputs: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The run's name, as GitHub shows it."""
        return self.title or self.former_name or self.workflow.name

    @property
    def attempt(self) -> int:
        """The number of the newest attempt, counting from 1."""
        return 1 + len(self.rerun_times)

    def attempt_at(self, now: datetime) -> int:
        """Return the number of the attempt that was newest at `now`."""
        return 1 + sum(at <= now for at in self.rerun_times)

    def attempt_started_at(self, attempt: int) -> datetime:
        """Return when the given attempt started."""
        return self.rerun_times[attempt - 2] if attempt > 1 else self.created_at

    def filled(self) -> Run:
        """Create the jobs and artifacts of a deferred run if they are still missing, and return the run."""
        if self.deferred and not self.jobs:
            self.deferred.fill(self)
        return self

    def state_at(self, now: datetime, attempt: int | None = None) -> RunState:
        """Return the state of an attempt as of `now`; by default, of the one that was newest then."""
        attempt = attempt or self.attempt_at(now)
        if self.deferred and attempt == 1 and now >= self.deferred.completed_at:
            return RunState(1, "completed", self.deferred.conclusion, self.deferred.completed_at)
        jobs = [job for job in self.filled().jobs if job.attempt == attempt]
        event_times = [at for job in jobs for at in (job.started_at, job.completed_at) if at <= now]
        updated_at = max([self.attempt_started_at(attempt), *event_times])
        statuses = {job.status_at(now) for job in jobs}
        if self.status:
            return RunState(attempt, self.status, self.conclusion, updated_at)
        if statuses <= {"completed"}:
            return RunState(attempt, "completed", self.conclusion or _overall_conclusion(jobs), updated_at)
        return RunState(attempt, "queued" if statuses == {"queued"} else "in_progress", None, updated_at)


def _overall_conclusion(jobs: list[Job]) -> str:
    """Return the conclusion of a run that has these completed jobs."""
    conclusions = {job.conclusion for job in jobs}
    if conclusions & {"failure", "timed_out"}:
        return "failure"
    if "cancelled" in conclusions:
        return "cancelled"
    return "skipped" if conclusions == {"skipped"} else "success"
