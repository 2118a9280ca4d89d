"""Decides whether a metric changed enough from one week to the next to report, and how the week went overall."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Trend(StrEnum):
    """How a metric, or a whole week, compares with the week before."""

    BETTER = "better"
    WORSE = "worse"
    SAME = "same"
    MIXED = "mixed"
    NONE = ""
    """It cannot be compared, or neither direction is good."""


@dataclass(frozen=True)
class TrendRule:
    """How far one metric must move to count, which direction is good, and how much it matters."""

    least: float
    least_share: float = 0
    """A change counts when it reaches `least`, and this share of the earlier value."""
    more_is_better: bool = False
    weight: int = 0
    """How much it counts in `overall_trend`."""

    def trend(self, now: float | None, before: float | None) -> Trend:
        """Compare this week's value with that of the week before."""
        if now is None or before is None:
            return Trend.NONE
        if abs(now - before) < max(self.least, self.least_share * before):
            return Trend.SAME
        return Trend.BETTER if (now > before) == self.more_is_better else Trend.WORSE


GREEN = TrendRule(0.05, more_is_better=True, weight=3)
FAILURE_RATE = TrendRule(0.01, 0.2, weight=2)
TIME_TO_RESULT = TrendRule(120, 0.1, weight=1)
QUEUE = TrendRule(120, 0.2, weight=1)
SLOWEST = TrendRule(300, 0.2)
WASTE = TrendRule(1, 0.2, weight=1)
FAILED_JOBS = TrendRule(3, 0.2)
CLEAR_LEAD = 2
MIN_DAYS_TO_COMPARE = 5
"""Each week needs jobs on this many days. Fewer could be mostly a weekend, or one bad day."""


def overall_trend(trends: Mapping[TrendRule, Trend]) -> Trend:
    """Weigh the metrics that got better against those that got worse.

    A week is better only if no metric got worse, so that a headline is no greener than the figures below it.
    """
    better = sum(rule.weight for rule, trend in trends.items() if trend == Trend.BETTER)
    worse = sum(rule.weight for rule, trend in trends.items() if trend == Trend.WORSE)
    if better and worse and worse - better < CLEAR_LEAD:
        return Trend.MIXED
    if better or worse:
        return Trend.BETTER if better > worse else Trend.WORSE
    return Trend.SAME if Trend.SAME in trends.values() else Trend.NONE
