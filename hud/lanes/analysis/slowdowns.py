"""Tells a test or file that got slower from one that met a slow machine."""

from collections.abc import Sequence
from statistics import median, median_low

from hud.core.analysis.quantiles import quantile

FEWEST_RUNS = 2
LEAST_RATIO = 1.25
LEAST_SECONDS = 1.0


def got_slower(before: Sequence[float], now: Sequence[float]) -> bool:
    """By enough to matter, and with the middle halves of the two sets of times apart."""
    if min(len(before), len(now)) < FEWEST_RUNS:
        return False
    old = median(before)
    if median_low(now) < max(LEAST_RATIO * old, old + LEAST_SECONDS):
        return False
    return quantile(sorted(now), 0.25) > quantile(sorted(before), 0.75)
