"""Sums up a pool's jobs of one day, in a form that can be stored as JSON and added to other days."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain
from statistics import median
from typing import NamedTuple

from hud.core.analysis.grouping import group_by

VERSION_FIELDS = ("driver", "rocm", "image")


class FleetJob(NamedTuple):
    id: int
    pool: str
    lane: int
    gpu: str | None
    branch: str
    """Empty for a pull request."""
    shard: int | None
    num_shards: int | None
    created_at: datetime
    active_at: datetime | None
    """When it ended or, if it is still running, began."""
    backwards: bool
    passed: bool
    failed: bool
    gpu_seconds: int | None
    queue: int | None
    setup: int | None
    pull: int | None
    test: int | None
    driver: str | None
    rocm: str | None
    image: str | None
    seat: str | None
    """Its host or, in a pod, the lowest UUID of its GPUs."""


class JobGroup(NamedTuple):
    """The jobs that no filter tells apart. Times are kept one by one, since percentiles cannot be added."""

    lane: int
    gpu: str | None
    branch: str
    jobs: int
    decided: int
    failed: int
    skipped: int
    gpu_seconds: int | None
    queue: list[int]
    setup: list[int]
    pull: list[int]


class HostDay(NamedTuple):
    seat: str
    jobs: int
    gpu_seconds: int | None
    active_at: float
    driver: str | None
    paces: list[float]
    """For each passing job that others ran too, its test time over their median."""


class VersionDay(NamedTuple):
    kind: str
    value: str
    jobs: int


@dataclass(frozen=True)
class PoolRollup:
    pool: str
    day: date
    parts: Sequence[JobGroup] = ()
    hosts: Sequence[HostDay] = ()
    versions: Sequence[VersionDay] = ()
    at_once: Sequence[int] = ()
    """For each hour, the most jobs that ran at one moment, whenever they were created."""


def group_jobs(jobs: Iterable[FleetJob]) -> list[JobGroup]:
    parts = []
    for key, own in group_by(jobs, lambda job: (job.lane, job.gpu, job.branch)).items():
        sound = [job for job in own if not job.backwards]
        parts.append(
            JobGroup(
                *key,
                jobs=len(sound),
                decided=sum(job.passed or job.failed for job in sound),
                failed=sum(job.failed for job in sound),
                skipped=len(own) - len(sound),
                gpu_seconds=sum_known(job.gpu_seconds for job in sound),
                queue=[job.queue for job in sound if job.queue is not None],
                setup=[job.setup for job in sound if job.setup is not None],
                pull=[job.pull for job in sound if job.pull is not None],
            )
        )
    return parts


def merge_job_groups(parts: Sequence[JobGroup]) -> JobGroup:
    """As one, under the first one's keys. Its times are sorted, which makes sorting them with others quick."""
    lane, gpu, branch, jobs, decided, failed, skipped, gpu_seconds, *times = zip(*parts, strict=True)
    counts = map(sum, (jobs, decided, failed, skipped))
    ordered = (sorted(chain.from_iterable(own)) for own in times)
    return JobGroup._make((lane[0], gpu[0], branch[0], *counts, sum_known(gpu_seconds), *ordered))


def host_days(jobs: Sequence[FleetJob]) -> list[HostDay]:
    started = sorted((job for job in jobs if job.active_at and not job.backwards), key=_active_at)
    paces = _speed_ratios(started)
    return [
        HostDay(
            seat,
            len(own),
            sum_known(job.gpu_seconds for job in own),
            _active_at(own[-1]),
            next((job.driver for job in reversed(own) if job.driver), None),
            paces.get(seat, []),
        )
        for seat, own in group_by(started, lambda job: job.seat).items()
        if seat
    ]


def version_days(jobs: Sequence[FleetJob]) -> list[VersionDay]:
    counts = Counter((kind, value) for kind in VERSION_FIELDS for job in jobs if (value := getattr(job, kind)))
    return [VersionDay(*key, count) for key, count in counts.items()]


def hourly_peaks(spans: Iterable[tuple[float, float]], hours: int) -> list[int]:
    """Spans are in seconds from the first hour's start. A job that starts as another ends does not overlap it."""
    edges = sorted(edge for start, end in spans if end > start for edge in ((start, 1), (end, -1)))
    peaks = []
    running = 0
    place = 0
    for hour in range(hours):
        while place < len(edges) and edges[place][0] <= hour * 3600:
            running = running + edges[place][1]
            place = place + 1
        peak = running
        while place < len(edges) and edges[place][0] < (hour + 1) * 3600:
            running = running + edges[place][1]
            place = place + 1
            peak = max(peak, running)
        peaks.append(peak)
    return peaks


def sum_known(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _active_at(job: FleetJob) -> float:
    return (job.active_at or job.created_at).timestamp()


def _speed_ratios(jobs: Iterable[FleetJob]) -> dict[str, list[float]]:
    """The same work is the same shard of the same lane. A failed job may have stopped early, so it says nothing."""
    paces: dict[str, list[float]] = {}
    timed = (job for job in jobs if job.passed and job.test)
    for peers in group_by(timed, lambda job: (job.lane, job.shard, job.num_shards)).values():
        for seat, own in group_by(peers, lambda job: job.seat).items():
            if seat and len(own) < len(peers):
                usual = median(job.test or 0 for job in peers if job.seat != seat)
                paces.setdefault(seat, []).extend(round((job.test or 0) / usual, 3) for job in own)
    return paces
