"""How much of the time its GPUs worked, from a job's usage log.

If the monitor sees more GPUs than the runner's label gives, those that `rocminfo` names in the job's log count, or else
the busiest.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from ingest.records.usage import GpuUsage, Series, Usage

IDLE_BELOW_PERCENT = 5.0
"""A GPU at rest reads a little above 0."""
MAX_GAP_FACTOR = 3
"""Times the usual spacing. A longer wait for a record is a gap in the log, of which nothing is known."""
SECONDS_TO_CALL_UNUSED = 300


@dataclass(frozen=True)
class GpuUse:
    """How long one GPU was measured, busy and idle, in seconds, and its peak activity in percent."""

    measured: float
    busy: float
    """Each second counts by its activity, so ten seconds at 30% are three."""
    idle: float
    peak: float

    @property
    def unused(self) -> bool:
        """Whether it stayed idle throughout, and was measured for long enough to say so."""
        return self.peak < IDLE_BELOW_PERCENT and self.measured >= SECONDS_TO_CALL_UNUSED


def sampling_interval(times: Sequence[float]) -> float:
    """Return the median time between records, or 0 if there is none."""
    return median([after - before for before, after in pairwise(times) if after > before] or [0])


def covered_seconds(times: Sequence[float]) -> list[float]:
    """Return how many seconds before its time each record covers."""
    if not times:
        return []
    usual = sampling_interval(times)
    gaps = (after - before for before, after in pairwise(times))
    return [usual, *(gap if gap <= MAX_GAP_FACTOR * usual else usual for gap in gaps)]


def peak_value(series: Series) -> float | None:
    """Return the series' maximum, or None if it has no value."""
    return max((value for value in series if value is not None), default=None)


def measure_gpu_use(gpu: GpuUsage, seconds: Sequence[float]) -> GpuUse:
    """Total a GPU's busy and idle time, given the seconds that each record covers."""
    # The oldest logs sum the activity of all GPUs, which can pass 100.
    known = [(min(value, 100), span) for value, span in zip(gpu.util, seconds, strict=True) if value is not None]
    return GpuUse(
        measured=sum(span for _, span in known),
        busy=sum(value * span for value, span in known) / 100,
        idle=sum(span for value, span in known if value < IDLE_BELOW_PERCENT),
        peak=peak_value(gpu.util_peak) or 0,
    )


def allocated_gpus(usage: Usage, count: int | None, uuids: Collection[str]) -> dict[int, GpuUsage]:
    """Return the job's `count` GPUs by their position in the log.

    A monitor on a shared machine can see more GPUs than the job holds. The job's are those that its log names, or else
    the busiest, which never makes it look wasteful.
    """
    gpus = dict(enumerate(usage.gpus))
    if not count or len(gpus) <= count:
        return gpus

    def named_then_busiest(position: int) -> tuple[bool, float]:
        gpu = gpus[position]
        return gpu.uuid not in uuids, -sum(filter(None, gpu.util))

    ranked = sorted(gpus, key=named_then_busiest)
    return {position: gpus[position] for position in sorted(ranked[:count])}
