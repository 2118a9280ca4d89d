"""The utilization part of a job's page."""

from collections.abc import Iterable
from dataclasses import dataclass

from hud.ci.analysis.gpu_use import GpuUse, allocated_gpus, covered_seconds, measure_gpu_use, peak_value
from hud.ci.models import Failure, Job
from hud.ci.queries.usage import job_stop_time, read_usage, usage_clue_of
from hud.core.analysis.formatting import count_text
from hud.ui.charts import Figure
from hud.usage.analysis.evidence import failure_interval
from hud.usage.charts.utilization import FailureMark, utilization_figure
from ingest.records.usage import Usage

SKIPPED = {
    "error_records": "error record",
    "unreadable_lines": "unreadable line",
    "na_records": "N/A record",
    "clock_steps": "clock step",
}


@dataclass(frozen=True)
class GpuRow:
    """One GPU in the table. `is_own` is false for a GPU that the monitor saw but the job was not given."""

    number: int
    uuid: str | None
    use: GpuUse
    vram_peak: float | None
    is_own: bool

    @property
    def activity(self) -> float | None:
        """The GPU's mean activity from 0 to 1, or None if it was not measured."""
        return self.use.busy / self.use.measured if self.use.measured else None


@dataclass(frozen=True)
class UsageSection:
    """What a job's page shows of its usage log."""

    log: Usage
    cpu_avg: float | None
    gpus: list[GpuRow]
    chart: Figure | None

    @property
    def activity(self) -> float | None:
        """The mean activity of the job's GPUs from 0 to 1, or None if they were not measured."""
        uses = [gpu.use for gpu in self.gpus if gpu.is_own]
        measured = sum(use.measured for use in uses)
        return sum(use.busy for use in uses) / measured if measured else None

    @property
    def own_count(self) -> int:
        """The number of GPUs that the job was given."""
        return sum(gpu.is_own for gpu in self.gpus)

    @property
    def unused(self) -> list[int]:
        """The numbers of the GPUs that the job was given and never used."""
        return [gpu.number for gpu in self.gpus if gpu.is_own and gpu.use.unused]

    @property
    def skipped(self) -> list[str]:
        """What was left out of the log, in phrases such as "3 error records"."""
        return [count_text(count, SKIPPED[kind]) for kind, count in self.log.skipped.items() if count]


def usage_section(job: Job, failures: Iterable[Failure]) -> UsageSection | None:
    """Build the utilization section of a job's page, or return None if the job has no usage log."""
    stored = getattr(job, "usage", None)
    if not stored:
        return None
    usage = read_usage(stored)
    stopped = job_stop_time(job)
    seconds = covered_seconds(usage.times)
    allocated = allocated_gpus(usage, job.gpu_count, job.gpu_uuids)
    marks = [
        FailureMark(
            name=failure.test or failure.text,
            at=failure_interval(usage, failure.test, stopped)[1],
            file=(failure.test or "").partition("::")[0],
            clue=usage_clue_of(failure),
        )
        for failure in failures
    ]
    gpus = [
        GpuRow(number, gpu.uuid, measure_gpu_use(gpu, seconds), peak_value(gpu.vram), number in allocated)
        for number, gpu in enumerate(usage.gpus)
    ]
    return UsageSection(usage, stored.summary["cpu_avg"], gpus, utilization_figure(usage, marks) if seconds else None)
