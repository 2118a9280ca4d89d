"""95% intervals for medians, means and rates over runs, and for any weighted sum of them.

The jobs of one run share a commit, a queue and an hour of the day, so the run is the unit, never the job.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean, median

from hud.triage.analysis.stats import Z_95, wilson_interval

MIN_RUNS = 6
"""With five, even the range from the least to the greatest misses the median more than one time in twenty."""
MAX_EXACT_RUNS = 200


@dataclass(frozen=True)
class Estimate:
    """A value from some runs, with its 95% confidence interval."""

    value: float
    runs: int
    low: float | None = None
    high: float | None = None
    """Both are None where there are too few runs."""


def median_estimate(values: Sequence[float]) -> Estimate:
    """Estimate the median.

    The interval lies between two of the values themselves, which assumes nothing about their distribution.
    """
    ordered = sorted(values)
    count = len(values)
    if count < MIN_RUNS:
        return Estimate(median(ordered), count)
    outside = _values_outside(count)
    return Estimate(median(ordered), count, ordered[outside], ordered[-1 - outside])


def mean_estimate(values: Sequence[float]) -> Estimate:
    """Estimate the mean of values that cannot be negative, with Student's t interval."""
    mean = fmean(values)
    count = len(values)
    if count < MIN_RUNS:
        return Estimate(mean, count)
    variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
    margin = _t_critical_value(count - 1) * math.sqrt(variance / count)
    return Estimate(mean, count, max(0.0, mean - margin), mean + margin)


def rate_estimate(runs: Sequence[tuple[int, int]]) -> Estimate:
    """Estimate a rate from each run's hits and trials.

    The interval is Wilson's, with fewer effective trials the more that hits cluster in runs.
    """
    hits, trials = map(sum, zip(*runs, strict=True))
    count = len(runs)
    rate = hits / trials
    if count < MIN_RUNS:
        return Estimate(rate, count)
    squares = sum((run_hits - rate * run_trials) ** 2 for run_hits, run_trials in runs)
    variance = squares * count / (count - 1) / trials**2
    effective_trials: float = trials
    if hits in (0, trials):
        # With no hits, or nothing else, the data cannot show how they cluster, so each run counts once.
        effective_trials = count
    elif variance:
        effective_trials = min(trials, rate * (1 - rate) / variance)
    return Estimate(rate, count, *wilson_interval(rate * effective_trials, effective_trials))


def weighted_sum(terms: Sequence[tuple[float, Estimate]]) -> Estimate:
    """Add up independent estimates, each times its weight.

    The margins on each side add in quadrature (Zou and Donner's MOVER).
    """
    value = sum(weight * estimate.value for weight, estimate in terms)
    runs = sum(estimate.runs for _, estimate in terms)
    below = []
    above = []
    for weight, estimate in terms:
        if estimate.low is None or estimate.high is None:
            return Estimate(value, runs)
        down, up = sorted((weight * (estimate.low - estimate.value), weight * (estimate.high - estimate.value)))
        below.append(down)
        above.append(up)
    return Estimate(value, runs, value - math.hypot(*below), value + math.hypot(*above))


@lru_cache(MAX_EXACT_RUNS)
def _values_outside(count: int) -> int:
    """Return how many values can lie beyond each end, with at most a 2.5% probability that the median does too."""
    if count > MAX_EXACT_RUNS:
        return math.floor((count - 1 - Z_95 * math.sqrt(count)) / 2)
    # Of the 2**count ways in which values fall on either side of the median, those with at most `outside + 1` below.
    ways = 1 + count
    outside = 0
    while ways <= 0.025 * 2**count:
        outside += 1
        ways += math.comb(count, outside + 1)
    return outside


def _t_critical_value(freedom: int) -> float:
    """Return the 97.5th percentile of Student's t for these degrees of freedom.

    It is a series in 1/freedom, which is within 0.1% from five degrees on.
    """
    return Z_95 + 2.3723 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3 + 1.5895 / freedom**4
