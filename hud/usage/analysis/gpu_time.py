"""Splits the GPU time that a job held by purpose: useful work, set-up, flaky re-runs, infra or cancelled."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

from hud.ci.analysis.gpu_use import GpuUse
from hud.core.analysis.verdicts import Verdict
from ingest.records.usage import UsageState

PURPOSES = {
    "useful": "useful",
    "setup": "set-up",
    "flaky_reruns": "flaky re-runs",
    "infra": "infra",
    "cancelled": "cancelled",
}
"""Each second that a GPU was held is in exactly one of these fields, given with their labels."""


@dataclass(frozen=True)
class GpuTime:
    """Where the GPU time of one job or many went, in GPU-seconds, and how many of the jobs were monitored."""

    jobs: int = 0
    useful: int = 0
    setup: int = 0
    """Everything but the job's own work: checkout, image pull, uploads and teardown."""
    flaky_reruns: int = 0
    infra: int = 0
    cancelled: int = 0
    measured: int = 0
    """The part of the time for which a usage log gives the GPU's activity. The next three are parts of this."""
    busy: int = 0
    idle: int = 0
    unused: int = 0
    """On GPUs that their job never used."""
    monitored_jobs: int = 0
    no_gpu_data_jobs: int = 0
    monitor_failed_jobs: int = 0
    jobs_with_unused_gpus: int = 0
    skipped_jobs: int = 0
    """They end before they start, and are in no other metric."""

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: getattr(self, name) + getattr(other, name) for name in GPU_TIME_FIELDS})

    @property
    def held(self) -> int:
        """The GPU-seconds of all purposes together."""
        return self.useful + self.setup + self.flaky_reruns + self.infra + self.cancelled

    @property
    def hours(self) -> float:
        """The GPU-hours of all purposes together."""
        return self.held / 3600

    @property
    def hours_by_purpose(self) -> dict[str, float]:
        """The GPU-hours under each label in `PURPOSES`. They add up to `hours`."""
        return {label: getattr(self, name) / 3600 for name, label in PURPOSES.items()}

    @property
    def wasted_hours(self) -> float:
        """The GPU-hours of jobs that gave no result of their own. Set-up is a cost, but not waste."""
        return (self.flaky_reruns + self.infra + self.cancelled) / 3600

    @property
    def useful_share(self) -> float | None:
        """The share of the time that did useful work, or None if no GPU was held."""
        return self.useful / self.held if self.held else None

    @property
    def measured_hours(self) -> float | None:
        """The GPU-hours that a monitor measured, or None if there are none."""
        return self.measured / 3600 if self.measured else None

    @property
    def idle_hours(self) -> float | None:
        """The GPU-hours spent idle, or None if nothing was measured."""
        return self.idle / 3600 if self.measured else None

    @property
    def unused_hours(self) -> float | None:
        """The hours of GPUs that their job never used, or None if nothing was measured."""
        return self.unused / 3600 if self.measured else None

    @property
    def idle_share(self) -> float | None:
        """The share of the measured time that was idle, or None if nothing was measured."""
        return self.idle / self.measured if self.measured else None

    @property
    def activity(self) -> float | None:
        """The mean GPU activity from 0 to 1, or None if nothing was measured."""
        return self.busy / self.measured if self.measured else None

    @property
    def not_monitored_jobs(self) -> int:
        """The number of jobs without a usage log."""
        return self.jobs - self.monitored_jobs - self.no_gpu_data_jobs - self.monitor_failed_jobs


GPU_TIME_FIELDS = tuple(field.name for field in fields(GpuTime))


@dataclass(frozen=True)
class GpuAllocation:
    """The GPUs that a finished job held, for how long, and how the job ended."""

    gpus: int
    seconds: int
    work_seconds: int
    """Spent in the job's build or test steps."""
    cancelled: bool = False
    verdict: str | None = None
    verdict_of_last_attempt: str | None = None

    @property
    def purpose(self) -> str | None:
        """The purpose that all of the job's time counts under, or None if it gave a result of its own."""
        if self.cancelled:
            return "cancelled"
        if self.verdict == Verdict.INFRA:
            return "infra"
        return "flaky_reruns" if self.verdict_of_last_attempt == Verdict.FLAKY else None


def split_gpu_time(job: GpuAllocation) -> GpuTime:
    """Split a job's GPU time into useful work and set-up, unless all of it was wasted."""
    if job.purpose:
        return GpuTime(jobs=1, **{job.purpose: job.gpus * job.seconds})
    work = min(job.work_seconds, job.seconds)
    return GpuTime(jobs=1, useful=job.gpus * work, setup=job.gpus * (job.seconds - work))


def unused_gpus(job: GpuAllocation, uses: Sequence[GpuUse]) -> list[GpuUse]:
    """Return the GPUs that a job never used, or none if it was stopped.

    A job that was stopped before or during its work may have been about to use them.
    """
    could_use_them = job.work_seconds and job.purpose not in ("cancelled", "infra")
    return [use for use in uses if use.unused] if could_use_them else []


def with_usage(time: GpuTime, job: GpuAllocation, state: UsageState, uses: Sequence[GpuUse]) -> GpuTime:
    """Return `time` with what the job's usage log measured: busy, idle and unused GPU-seconds."""
    if state == UsageState.MONITOR_FAILED:
        return replace(time, monitor_failed_jobs=1)
    longest = max((use.measured for use in uses), default=0)
    if not longest:
        return replace(time, no_gpu_data_jobs=1)
    # A monitor that outlived its job cannot have measured more than the job held.
    scale = min(1, job.seconds / longest)
    unused = unused_gpus(job, uses)
    return replace(
        time,
        monitored_jobs=1,
        measured=round(scale * sum(use.measured for use in uses)),
        busy=round(scale * sum(use.busy for use in uses)),
        idle=round(scale * sum(use.idle for use in uses)),
        unused=round(scale * sum(use.measured for use in unused)),
        jobs_with_unused_gpus=int(bool(unused)),
    )
