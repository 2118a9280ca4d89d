"""95% intervals for medians, means and rates over runs, and for their sums and differences.

The jobs of one run share a commit, a queue and an hour of the day, so the run is the unit, never the job.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from hud.triage.analysis.stats import Z_95, wilson_interval

MIN_RUNS = 6
"""With five, even the range from the least to the greatest misses the median more than one time in twenty."""
MAX_EXACT_RUNS = 200


@dataclass(frozen=True)
class Estimate:
    value: float
    runs: int
    low: float | None = None
    high: float | None = None
    """Both are None where there are too few runs."""


def median_estimate(values: Sequence[float]) -> Estimate:
    """Between two of the values themselves, which assumes nothing about their distribution."""
    ordered = sorted(values)
    count = len(values)
    if count < MIN_RUNS:
        return Estimate(median(ordered), count)
    outside = _values_outside(count)
    return Estimate(median(ordered), count, ordered[outside], ordered[-1 - outside])


def mean_estimate(values: Sequence[float]) -> Estimate:
    """Student's interval, for values that cannot be negative."""
    mean = fmean(values)
    count = len(values)
    if count < MIN_RUNS:
        return Estimate(mean, count)
    variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
    margin = _student(count - 1) * math.sqrt(variance / count)
    return Estimate(mean, count, max(0.0, mean - margin), mean + margin)


def rate_estimate(runs: Sequence[tuple[int, int]]) -> Estimate:
    """Of each run's hits and trials. Wilson's interval, with fewer trials the more that hits cluster in runs."""
    hits = sum(run[0] for run in runs)
    trials = sum(run[1] for run in runs)
    count = len(runs)
    rate = hits / trials
    if count < MIN_RUNS:
        return Estimate(rate, count)
    variance = sum((own - rate * size) ** 2 for own, size in runs) * count / (count - 1) / trials**2
    # With no hits, or nothing else, the data cannot show how they cluster, so each run counts once.
    worth = count if hits in (0, trials) else min(trials, rate * (1 - rate) / variance) if variance else trials
    return Estimate(rate, count, *wilson_interval(rate * worth, worth))


def weighted_sum(terms: Sequence[tuple[float, Estimate]]) -> Estimate:
    """Of independent estimates. Each side's margins add in quadrature (Zou and Donner's MOVER)."""
    value = sum(weight * item.value for weight, item in terms)
    runs = sum(item.runs for _, item in terms)
    below = []
    above = []
    for weight, item in terms:
        if item.low is None or item.high is None:
            return Estimate(value, runs)
        down, up = sorted((weight * (item.low - item.value), weight * (item.high - item.value)))
        below.append(down)
        above.append(up)
    return Estimate(value, runs, value - math.hypot(*below), value + math.hypot(*above))


def _values_outside(count: int) -> int:
    """The most that can lie beyond each end, with at most a 2.5% chance that the median does too."""
    if count > MAX_EXACT_RUNS:
        return math.floor((count - 1 - Z_95 * math.sqrt(count)) / 2)
    ways = 1
    outside = 0
    while (ways := ways + math.comb(count, outside + 1)) <= 0.025 * 2**count:
        outside += 1
    return outside


def _student(freedom: int) -> float:
    """The 97.5th percentile, by its series in 1/freedom. It is within 0.1% from five degrees on."""
    return Z_95 + 2.3723 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3 + 1.5895 / freedom**4
