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
"""Of a job's time, with their names on a page. `other` is work that is neither a build nor tests."""
WORK = {JobRole.BUILD: "build", JobRole.TEST: "test", JobRole.IMAGE_PULL: "pull"}


@dataclass(frozen=True)
class Stretch:
    part: str
    start: datetime
    end: datetime

    @property
    def seconds(self) -> int:
        return round((self.end - self.start).total_seconds())


@dataclass(frozen=True)
class TimedJob:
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
        return f"{self.lane} {self.shard}/{self.num_shards or '?'}" if self.shard else self.lane

    @property
    def parts(self) -> dict[str, int]:
        return seconds_by_part(self.stretches)


@dataclass(frozen=True)
class Balance:
    """Of one lane's shards, by the duration of their jobs."""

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
        return self.longest_seconds - self.mean_seconds


@dataclass(frozen=True)
class RunTimeline:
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
        return round((self.path[-1].end - self.start).total_seconds()) if self.path else None

    @property
    def path_parts(self) -> dict[str, int]:
        return seconds_by_part([stretch for job in self.path for stretch in job.stretches])


def seconds_by_part(stretches: Sequence[Stretch]) -> dict[str, int]:
    by_part = group_by(stretches, lambda stretch: stretch.part)
    return {part: sum(stretch.seconds for stretch in by_part[part]) for part in PARTS if part in by_part}


def run_timeline(run: Run, attempt: int, conventions: Conventions) -> RunTimeline:
    stored = run.jobs.filter(attempt=attempt).exclude(conclusion="skipped").select_related("lane", "report")
    jobs = sorted(stored, key=lambda job: (job.lane.label, job.shard or 0, job.id))
    now = timezone.now()
    ends = {job.id: job.completed_at if job.finished else max(now, job.started_at or job.created_at) for job in jobs}
    timed = [
        _timed(job, end, conventions)
        for job in jobs
        if (end := ends[job.id]) and end >= (job.started_at or job.created_at)
    ]
    path = [replace(job, critical=True) for job in critical_path(timed)]
    lanes = group_by((next((own for own in path if own.id == job.id), job) for job in timed), lambda job: job.lane_id)
    ordered = sorted(lanes.values(), key=lambda own: min(job.created_at for job in own))
    firsts = [job.created_at for job in timed]
    return RunTimeline(
        attempt=attempt,
        start=min([*firsts, run.created_at] if attempt == 1 or not firsts else firsts),
        jobs=[job for own in ordered for job in own],
        path=path,
        balances=[balance for own in ordered if (balance := _balance(own))],
        skipped=sum(end is not None for end in ends.values()) - len(timed),
        finished=all(job.finished for job in jobs),
    )


def _timed(job: Job, end: datetime, conventions: Conventions) -> TimedJob:
    created = min(job.created_at, job.started_at or job.created_at)
    stretches = [Stretch("queue", created, job.started_at or end)]
    if job.started_at:
        stretches += _work(job, job.started_at, end, conventions)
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
        stretches=stretches,
    )


def _work(job: Job, start: datetime, end: datetime, conventions: Conventions) -> list[Stretch]:
    """Steps that were timed by a clock that jumped give one stretch for the whole job."""
    work = WORK.get(JobRole(job.lane.role), "test" if hasattr(job, "report") else "other")
    trusted = not job.finished or (job.setup_seconds, job.pull_seconds, job.test_seconds) != (None, None, None)
    steps = [
        replace(step, completed_at=end) if step.started_at and not step.completed_at else step for step in job.steps
    ]
    found = [
        Stretch(work if span.phase == Phase.TEST else str(span.phase), max(span.start, start), min(span.end, end))
        for span in (phase_spans(steps, conventions) if trusted else ())
    ]
    return [stretch for stretch in found if stretch.seconds > 0] or [Stretch(work, start, end)]


def _balance(jobs: Sequence[TimedJob]) -> Balance | None:
    times = [job.duration_seconds for job in jobs if job.duration_seconds is not None]
    if len(times) < max(len(jobs), 2) or not any(times) or not all(job.shard for job in jobs):
        return None
    longest = jobs[times.index(max(times))]
    mean = fmean(times)
    spread = min(times), mean, max(times)
    return Balance(longest.lane_id, longest.lane, len(jobs), *spread, longest.id, longest.shard, max(times) / mean - 1)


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
    where = job.id, job.name, job.lane_id, job.shard, job.num_shards, job.host, job.state
    return ShardRow(*where, job.critical, job.created_at, job.duration_seconds, *map(job.parts.get, PARTS))
