"""Medians and 90th percentiles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class DurationStats:
    """The count, median and 90th percentile of some durations, in seconds. Without any, the two are None."""

    count: int = 0
    median: float | None = None
    p90: float | None = None


UNMEASURED = DurationStats()


def quantile(ordered: Sequence[float], share: float) -> float:
    """Return the value at `share` (0 to 1) of sorted values, interpolated as by SQL's PERCENTILE_CONT."""
    position = share * (len(ordered) - 1)
    below = int(position)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (position - below) * (ordered[above] - ordered[below])


def duration_stats(values: Iterable[float]) -> DurationStats:
    """Return the count, median and 90th percentile of the durations."""
    ordered = sorted(values)
    return DurationStats(len(ordered), quantile(ordered, 0.5), quantile(ordered, 0.9)) if ordered else UNMEASURED
