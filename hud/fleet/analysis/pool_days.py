"""Aggregates a pool's jobs of one day into a rollup that can be stored as JSON and added to other days."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import accumulate, chain
from statistics import median
from typing import NamedTuple

from hud.core.analysis.grouping import group_by

VERSION_FIELDS = ("driver", "rocm", "image")


class FleetJob(NamedTuple):
    """The facts of one job that rollups are made of. Times are in seconds.

    `backwards` is true for a job that ends before it starts.
    """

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
    """One day's jobs of one lane, GPU family and branch, which are what can be filtered on.

    Times are kept one by one, since percentiles cannot be added. `decided` counts the jobs that passed or failed.
    """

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
    """One machine's work in one pool on one day. `seat` is its name, and `active_at` a Unix time."""

    seat: str
    jobs: int
    gpu_seconds: int | None
    active_at: float
    driver: str | None
    paces: list[float]
    """For each passing job that others ran too, its test time over their median."""


class VersionDay(NamedTuple):
    """How many of one day's jobs used one driver, ROCm or image version."""

    kind: str
    value: str
    jobs: int


@dataclass(frozen=True)
class PoolRollup:
    """One pool's jobs of one UTC day, aggregated by job group (`parts`), by machine and by version."""

    pool: str
    day: date
    parts: Sequence[JobGroup] = ()
    hosts: Sequence[HostDay] = ()
    versions: Sequence[VersionDay] = ()
    at_once: Sequence[int] = ()
    """For each hour, the most jobs that ran concurrently, whenever they were created."""


def group_jobs(jobs: Iterable[FleetJob]) -> list[JobGroup]:
    """Aggregate jobs by lane, GPU family and branch. Those that end before they start count only as skipped."""
    groups = []
    for key, members in group_by(jobs, lambda job: (job.lane, job.gpu, job.branch)).items():
        valid = [job for job in members if not job.backwards]
        groups.append(
            JobGroup(
                *key,
                jobs=len(valid),
                decided=sum(job.passed or job.failed for job in valid),
                failed=sum(job.failed for job in valid),
                skipped=len(members) - len(valid),
                gpu_seconds=sum_known(job.gpu_seconds for job in valid),
                queue=[job.queue for job in valid if job.queue is not None],
                setup=[job.setup for job in valid if job.setup is not None],
                pull=[job.pull for job in valid if job.pull is not None],
            )
        )
    # Sorted, so that a rollup does not depend on the order in which its jobs were stored.
    return sorted(groups, key=lambda group: (group.lane, group.gpu or "", group.branch))


def merge_job_groups(parts: Sequence[JobGroup]) -> JobGroup:
    """Merge job groups into one, with the first one's lane, GPU family and branch.

    Its times are sorted, which makes sorting them with others quick.
    """
    lanes, gpus, branches, jobs, decided, failed, skipped, gpu_seconds, queues, setups, pulls = zip(*parts, strict=True)
    return JobGroup(
        lane=lanes[0],
        gpu=gpus[0],
        branch=branches[0],
        jobs=sum(jobs),
        decided=sum(decided),
        failed=sum(failed),
        skipped=sum(skipped),
        gpu_seconds=sum_known(gpu_seconds),
        queue=sorted(chain.from_iterable(queues)),
        setup=sorted(chain.from_iterable(setups)),
        pull=sorted(chain.from_iterable(pulls)),
    )


def host_days(jobs: Sequence[FleetJob]) -> list[HostDay]:
    """Aggregate one day's started jobs by the machine that ran them."""
    if not any(job.seat for job in jobs):
        return []
    started = sorted((job for job in jobs if job.active_at and not job.backwards), key=_active_at)
    speed_ratios = _speed_ratios(started)
    return [
        HostDay(
            seat=machine,
            jobs=len(machine_jobs),
            gpu_seconds=sum_known(job.gpu_seconds for job in machine_jobs),
            active_at=_active_at(machine_jobs[-1]),
            driver=next((job.driver for job in reversed(machine_jobs) if job.driver), None),
            paces=speed_ratios.get(machine, []),
        )
        for machine, machine_jobs in group_by(started, lambda job: job.seat).items()
        if machine
    ]


def version_days(jobs: Sequence[FleetJob]) -> list[VersionDay]:
    """Count one day's jobs by driver, ROCm and image version."""
    versions = []
    for kind in VERSION_FIELDS:
        counts = Counter(getattr(job, kind) for job in jobs)
        versions += [VersionDay(kind, value, count) for value, count in counts.items() if value]
    return versions


def hourly_peaks(spans: Iterable[tuple[float, float]], hours: int) -> list[int]:
    """Return the most jobs that ran concurrently in each hour.

    Spans are in seconds from the first hour's start. A job that starts as another ends does not overlap it.
    """
    edges = sorted(edge for start, end in spans if end > start for edge in ((start, 1), (end, -1)))
    times = [time for time, _ in edges]
    # After the first n starts and ends, `running[n]` jobs are running.
    running = list(accumulate((step for _, step in edges), initial=0))
    peaks = []
    for hour in range(hours):
        first = bisect_right(times, hour * 3600)
        last = bisect_left(times, (hour + 1) * 3600)
        peaks.append(max(running[first : last + 1]))
    return peaks


def sum_known(values: Iterable[int | None]) -> int | None:
    """Add up the values that are not None, or return None if all are."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _active_at(job: FleetJob) -> float:
    return (job.active_at or job.created_at).timestamp()


def _speed_ratios(jobs: Iterable[FleetJob]) -> dict[str, list[float]]:
    """Return each machine's test times as ratios to the median of other machines on the same work.

    The same work is the same shard of the same lane. A failed job may have stopped early, so it says nothing.
    """
    ratios: dict[str, list[float]] = {}
    timed = (job for job in jobs if job.passed and job.test)
    for peers in group_by(timed, lambda job: (job.lane, job.shard, job.num_shards)).values():
        for machine, machine_jobs in group_by(peers, lambda job: job.seat).items():
            if machine and len(machine_jobs) < len(peers):
                usual = median(job.test or 0 for job in peers if job.seat != machine)
                ratios.setdefault(machine, []).extend(round((job.test or 0) / usual, 3) for job in machine_jobs)
    return ratios
