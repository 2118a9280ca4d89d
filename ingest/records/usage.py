"""A usage log. A missing measurement is None, never 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

Series = Sequence[float | None]
"""One value for each of `Usage.times`."""


class UsageState(StrEnum):
    """How much the monitor measured: the GPUs too, only the CPU and memory, or nothing."""

    OK = "ok"
    NO_GPU_DATA = "no_gpu_data"
    MONITOR_FAILED = "monitor_failed"


@dataclass(frozen=True)
class GpuUsage:
    """One GPU's utilization and memory over time, in percent."""

    uuid: str | None
    util: Series
    util_peak: Series
    vram: Series
    """At its fullest since the last record."""


@dataclass(frozen=True)
class Segment:
    """A period in which a test file was running."""

    name: str
    """The file, followed by its part where it runs in several: `test_nn.py 1/4`."""
    start: float
    end: float

    @property
    def file(self) -> str:
        """The test file, without its part."""
        return self.name.partition(" ")[0]


@dataclass(frozen=True)
class Usage:
    """A job's use of the CPU, memory and GPUs over time, with counts of what could not be read."""

    state: UsageState
    times: Sequence[float]
    """Epoch seconds, never decreasing: one for each record that has a measurement."""
    cpu: Series
    memory: Series
    gpus: Sequence[GpuUsage]
    segments: Sequence[Segment]
    skipped_lines: int
    job_id: int | None = None
    node: str | None = None
    error_records: int = 0
    na_records: int = 0
    """The records with `N/A` for a reading. Their other readings are kept."""
    clock_steps: int = 0
    first_error: str = ""

    @property
    def skipped(self) -> dict[str, int]:
        """What was left out, by kind."""
        return {
            "error_records": self.error_records,
            "unreadable_lines": self.skipped_lines,
            "na_records": self.na_records,
            "clock_steps": self.clock_steps,
        }

    def summary(self) -> dict[str, Any]:
        """Return the `utilization` object of the API and of `hud inspect`."""
        gpus = [{"util_avg": _mean(gpu.util), "util_max": _peak(gpu.util_peak)} for gpu in self.gpus]
        return {"state": self.state.value, "samples": len(self.times), "cpu_avg": _mean(self.cpu), "gpus": gpus}


def _mean(series: Series) -> float | None:
    measured = [value for value in series if value is not None]
    return round(sum(measured) / len(measured), 2) if measured else None


def _peak(series: Series) -> float | None:
    return max((value for value in series if value is not None), default=None)
