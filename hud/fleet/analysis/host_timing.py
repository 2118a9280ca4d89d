"""Detects hosts that are slower than their peers, and hosts that have gone silent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

from hud.triage.analysis.stats import poisson_binomial_tail

MIN_JOBS = 5
SLOW_RATIO = 1.15
SLOW_P_VALUE = 0.005
SILENCE_P_VALUE = 0.001
MIN_SILENCE = timedelta(hours=12)


@dataclass(frozen=True)
class HostSpeed:
    """How a host's test times compare with those of other machines."""

    ratio: float
    """The median, over its jobs, of its test time against other machines'."""
    jobs: int
    slower_jobs: int
    is_slow: bool


def host_speed(ratios: Sequence[float]) -> HostSpeed | None:
    """Summarize the ratios of a host's test times to its peers', or return None if there are too few.

    A host is slow if its median is above `SLOW_RATIO` and a sign test finds it consistently slower.
    """
    if len(ratios) < MIN_JOBS:
        return None
    usual = median(ratios)
    slower = sum(ratio > 1 for ratio in ratios)
    is_slow = usual >= SLOW_RATIO and poisson_binomial_tail(slower, [0.5] * len(ratios)) < SLOW_P_VALUE
    return HostSpeed(usual, len(ratios), slower, is_slow)


def jobs_missed(own: Mapping[date, int], pools: Mapping[date, int], quiet: timedelta) -> int | None:
    """Return how many jobs a silent host's pools have run without it, or None if the host is not silent.

    `own` counts the host's jobs by day and `pools` those of its pools. `quiet` is how long it has had no job.

    It is silent when, at its earlier share of the work, it would almost surely have had one of those jobs. So the hosts
    of a pool that is idle or retired are not.
    """
    jobs = sum(own.values())
    first = min(own)
    last = max(own)
    if jobs < MIN_JOBS or quiet < MIN_SILENCE:
        return None
    share = jobs / (1 + sum(count for day, count in pools.items() if first <= day <= last))
    since = sum(count for day, count in pools.items() if day > last)
    return since if (1 - share) ** since < SILENCE_P_VALUE else None
