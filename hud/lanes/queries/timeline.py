"""Where the time of one attempt of a run went, job by job."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from statistics import fmean

from django.utils import timezone

from hud.ci.analysis.phases import Phase, phase_spans
from hud.ci.models import Job, Run
from hud.core.analysis.grouping import group_by
from hud.lanes.analysis.shards.critical_path import critical_path
from ingest.parsers.conventions import Conventions
from ingest.records.names import JobRole

PARTS = {
    "build": "build",
    "queue": "queue",
    "setup": "set-up",
    "pull": "pull",
    "test": "test",
    "teardown": "teardown",
    "other": "other",
}
"""The parts of a job's time, with their labels. `other` is work that is neither a build nor tests."""
WORK = {JobRole.BUILD: "build", JobRole.TEST: "test", JobRole.IMAGE_PULL: "pull"}


@dataclass(frozen=True)
class Stretch:
    """An interval of a job's time that went to one part, such as its queue, set-up or tests."""

    part: str
    start: datetime
    end: datetime

    @property
    def seconds(self) -> int:
        """The interval's length in whole seconds."""
        return round((self.end - self.start).total_seconds())


@dataclass(frozen=True)
class TimedJob:
    """A job on a run's timeline, with the intervals that its time is split into."""

    id: int
    name: str
    lane_id: int
    lane: str
    shard: int | None
    num_shards: int | None
    host: str | None
    state: str
    created_at: datetime
    end: datetime
    """Now, if it has not ended."""
    duration_seconds: int | None
    stretches: list[Stretch]
    critical: bool = False

    @property
    def label(self) -> str:
        """The job's lane, followed by its shard if it has one."""
        return f"{self.lane} {self.shard}/{self.num_shards or '?'}" if self.shard else self.lane

    @property
    def parts(self) -> dict[str, int]:
        """The job's seconds in each of `PARTS` that it has."""
        return seconds_by_part(self.stretches)


@dataclass(frozen=True)
class Balance:
    """How evenly a lane's work was spread over its shards, by the duration of their jobs."""

    lane_id: int
    lane: str
    shards: int
    shortest_seconds: int
    mean_seconds: float
    longest_seconds: int
    longest_job: int
    longest_shard: int | None
    imbalance: float
    """By how much the longest exceeds the mean."""

    @property
    def lost_seconds(self) -> float:
        """The time that perfectly even shards would save."""
        return self.longest_seconds - self.mean_seconds


@dataclass(frozen=True)
class RunTimeline:
    """The jobs of one attempt of a run, its critical `path`, and the balance of each sharded lane."""

    attempt: int
    start: datetime
    jobs: list[TimedJob]
    path: list[TimedJob]
    balances: list[Balance]
    skipped: int
    """Jobs that end before they start."""
    finished: bool

    @property
    def seconds(self) -> int | None:
        """The time from the start to the end of the last job, or None if there is no job."""
        return round((self.path[-1].end - self.start).total_seconds()) if self.path else None

    @property
    def path_parts(self) -> dict[str, int]:
        """The critical path's seconds in each of `PARTS` that it has."""
        return seconds_by_part([interval for job in self.path for interval in job.stretches])


def seconds_by_part(stretches: Sequence[Stretch]) -> dict[str, int]:
    """Add up the intervals of each part, in the order of `PARTS`."""
    by_part = group_by(stretches, lambda interval: interval.part)
    return {part: sum(interval.seconds for interval in by_part[part]) for part in PARTS if part in by_part}


def run_timeline(run: Run, attempt: int, conventions: Conventions) -> RunTimeline:
    """Build the timeline of one attempt of a run, with its lanes in the order in which they began."""
    stored = run.jobs.filter(attempt=attempt).not_skipped().select_related("lane", "report")
    jobs = sorted(stored, key=lambda job: (job.lane.label, job.shard or 0, job.id))
    now = timezone.now()
    timed = []
    skipped = 0
    for job in jobs:
        began = job.started_at or job.created_at
        end = job.completed_at if job.finished else max(now, began)
        if end is None:
            continue
        if end < began:
            skipped += 1
        else:
            timed.append(_timed_job(job, end, conventions))

    critical = {job.id: replace(job, critical=True) for job in critical_path(timed)}
    by_lane = group_by((critical.get(job.id, job) for job in timed), lambda job: job.lane_id)
    lanes = sorted(by_lane.values(), key=lambda lane_jobs: min(job.created_at for job in lane_jobs))
    starts = [job.created_at for job in timed]
    if attempt == 1 or not starts:
        starts.append(run.created_at)
    return RunTimeline(
        attempt=attempt,
        start=min(starts),
        jobs=[job for lane_jobs in lanes for job in lane_jobs],
        path=list(critical.values()),
        balances=[balance for balance in map(_balance, lanes) if balance],
        skipped=skipped,
        finished=all(job.finished for job in jobs),
    )


def _timed_job(job: Job, end: datetime, conventions: Conventions) -> TimedJob:
    """Split a job's time up to `end` into its wait in the queue and the parts of its work."""
    created = min(job.created_at, job.started_at or job.created_at)
    intervals = [Stretch("queue", created, job.started_at or end)]
    if job.started_at:
        intervals += _work_intervals(job, job.started_at, end, conventions)
    return TimedJob(
        id=job.id,
        name=job.name,
        lane_id=job.lane_id,
        lane=job.lane.label,
        shard=job.shard,
        num_shards=job.num_shards,
        host=job.host,
        state=job.state,
        created_at=created,
        end=end,
        duration_seconds=job.duration_seconds,
        stretches=intervals,
    )


def _work_intervals(job: Job, start: datetime, end: datetime, conventions: Conventions) -> list[Stretch]:
    """Split a job's time on its runner by the phases of its steps.

    Steps that were timed by a clock that jumped give one interval for the whole job.
    """
    work = WORK.get(JobRole(job.lane.role), "test" if hasattr(job, "report") else "other")
    trusted = not job.finished or (job.setup_seconds, job.pull_seconds, job.test_seconds) != (None, None, None)
    steps = [
        replace(step, completed_at=end) if step.started_at and not step.completed_at else step for step in job.steps
    ]
    intervals = [
        Stretch(work if span.phase == Phase.TEST else str(span.phase), max(span.start, start), min(span.end, end))
        for span in (phase_spans(steps, conventions) if trusted else ())
    ]
    return [interval for interval in intervals if interval.seconds > 0] or [Stretch(work, start, end)]


def _balance(jobs: Sequence[TimedJob]) -> Balance | None:
    """Measure the balance of one lane's jobs, or return None unless they are two or more finished shards."""
    times = [job.duration_seconds for job in jobs if job.duration_seconds is not None]
    if len(times) < max(len(jobs), 2) or not any(times) or not all(job.shard for job in jobs):
        return None
    longest = jobs[times.index(max(times))]
    mean = fmean(times)
    return Balance(
        lane_id=longest.lane_id,
        lane=longest.lane,
        shards=len(jobs),
        shortest_seconds=min(times),
        mean_seconds=mean,
        longest_seconds=max(times),
        longest_job=longest.id,
        longest_shard=longest.shard,
        imbalance=max(times) / mean - 1,
    )


@dataclass(frozen=True)
class ShardRow:
    """A job of a timeline, flat. A part that it did not have is null."""

    job_id: int
    name: str
    lane_id: int
    shard: int | None
    num_shards: int | None
    host: str | None
    state: str
    critical: bool
    created_at: datetime
    duration_seconds: int | None
    build_seconds: int | None
    queue_seconds: int | None
    setup_seconds: int | None
    pull_seconds: int | None
    test_seconds: int | None
    teardown_seconds: int | None
    other_seconds: int | None


def shard_row(job: TimedJob) -> ShardRow:
    """Flatten a timeline's job for the API and CSV files."""
    parts = job.parts
    return ShardRow(
        job_id=job.id,
        name=job.name,
        lane_id=job.lane_id,
        shard=job.shard,
        num_shards=job.num_shards,
        host=job.host,
        state=job.state,
        critical=job.critical,
        created_at=job.created_at,
        duration_seconds=job.duration_seconds,
        **{f"{part}_seconds": parts.get(part) for part in PARTS},
    )
