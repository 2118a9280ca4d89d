"""Distinguishes a test or file that got slower from one that met a slow machine."""

from collections.abc import Sequence
from statistics import median, median_low

from hud.core.analysis.quantiles import quantile

MIN_RUNS = 2
MIN_RATIO = 1.25
MIN_SECONDS = 1.0


def got_slower(before: Sequence[float], now: Sequence[float]) -> bool:
    """Return whether the times rose by enough to matter, and their interquartile ranges do not overlap."""
    if min(len(before), len(now)) < MIN_RUNS:
        return False
    # Nearly all of a lane's files and tests stop here, which saves their medians.
    if max(now) < MIN_RATIO * min(before):
        return False
    old = median(before)
    if median_low(now) < max(MIN_RATIO * old, old + MIN_SECONDS):
        return False
    return quantile(sorted(now), 0.25) > quantile(sorted(before), 0.75)
