"""Tells hosts that are slower than their peers, and hosts that have gone silent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

from hud.triage.analysis.stats import poisson_binomial_tail

FEWEST_JOBS = 5
SLOW = 1.15
CHANCE_OF_SLOW = 0.005
CHANCE_OF_SILENCE = 0.001
SHORTEST_SILENCE = timedelta(hours=12)


@dataclass(frozen=True)
class Pace:
    ratio: float
    """The median, over its jobs, of its test time against other machines'."""
    jobs: int
    slower_jobs: int
    is_slow: bool


def pace_of(ratios: Sequence[float]) -> Pace | None:
    """Slow is by a margin, and so consistently that a fair coin would hardly do it."""
    if len(ratios) < FEWEST_JOBS:
        return None
    usual, slower = median(ratios), sum(ratio > 1 for ratio in ratios)
    is_slow = usual >= SLOW and poisson_binomial_tail(slower, [0.5] * len(ratios)) < CHANCE_OF_SLOW
    return Pace(usual, len(ratios), slower, is_slow)


def jobs_missed(own: Mapping[date, int], pools: Mapping[date, int], quiet: timedelta) -> int | None:
    """If the host is silent, how many jobs its pools have run without it. Both mappings count jobs by day.

    It is silent when, at its earlier share of the work, it would almost surely have had one of them. So the hosts of
    a pool that is idle or retired are not.
    """
    jobs, first, last = sum(own.values()), min(own), max(own)
    if jobs < FEWEST_JOBS or quiet < SHORTEST_SILENCE:
        return None
    share = jobs / (1 + sum(count for day, count in pools.items() if first <= day <= last))
    since = sum(count for day, count in pools.items() if day > last)
    return since if (1 - share) ** since < CHANCE_OF_SILENCE else None
