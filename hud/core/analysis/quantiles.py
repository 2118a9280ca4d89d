"""Medians and 90th percentiles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class DurationStats:
    """Of some times, in seconds. With nothing measured there is no median."""

    count: int = 0
    median: float | None = None
    p90: float | None = None


UNMEASURED = DurationStats()


def quantile(ordered: Sequence[float], share: float) -> float:
    """Interpolated between neighbours, as SQL's PERCENTILE_CONT is."""
    position = share * (len(ordered) - 1)
    below = int(position)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (position - below) * (ordered[above] - ordered[below])


def duration_stats(values: Iterable[float]) -> DurationStats:
    ordered = sorted(values)
    return DurationStats(len(ordered), quantile(ordered, 0.5), quantile(ordered, 0.9)) if ordered else UNMEASURED
