"""Computes the share of a period in which no lane of a branch was red."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

RETIRED_AFTER = timedelta(days=14)
"""A lane that has been silent for this long stops counting with the next result of another."""


class LaneResult(NamedTuple):
    """Whether one lane was red on one commit."""

    at: datetime
    """When the commit landed."""
    sha: str
    red: bool


class RedPeriod(NamedTuple):
    """A period in which at least one of `lanes` was red."""

    since: datetime
    until: datetime
    sha: str
    """The first commit that failed."""
    lanes: frozenset[int]

    @property
    def seconds(self) -> float:
        """The period's length."""
        return (self.until - self.since).total_seconds()


@dataclass(frozen=True)
class GreenTime:
    """A branch's red periods. The rest of the time it was green."""

    since: datetime
    until: datetime
    """The branch's state is known between these."""
    red: Sequence[RedPeriod]

    @property
    def share(self) -> float | None:
        """The share of the known period that was green, or None if nothing is known."""
        return self.share_between(self.since, self.until)

    def share_between(self, since: datetime, until: datetime) -> float | None:
        """Return the green share of a period, counting only its known part. Return None if there is none."""
        since = max(since, self.since)
        until = min(until, self.until)
        if until <= since:
            return None
        overlaps = (max(min(period.until, until) - max(period.since, since), timedelta()) for period in self.red)
        return 1 - sum(overlaps, timedelta()) / (until - since)


def compute_green_time(lanes: dict[int, list[LaneResult]], since: datetime, until: datetime) -> GreenTime:
    """Find a branch's red periods from each lane's results, which come oldest first.

    Without a result in the period, nothing is known of it.
    """
    times = sorted(result.at for results in lanes.values() for result in results)
    if not any(since <= at < until for at in times):
        return GreenTime(since, since, [])
    clipped = (
        period._replace(since=max(period.since, since), until=min(period.until, until))
        for lane, results in lanes.items()
        for period in _red_periods(lane, results, times, until)
    )
    return GreenTime(
        max(since, times[0]), until, _merge_periods(period for period in clipped if period.since < period.until)
    )


def _red_periods(
    lane: int, results: Sequence[LaneResult], times: Sequence[datetime], end: datetime
) -> Iterator[RedPeriod]:
    """Yield a period for each red result, which lasts until the lane's next result or its retirement.

    `times` are those of all lanes' results, in order. A branch does not turn green because nothing runs.
    """
    for result, following in zip(results, [*results[1:], None], strict=False):
        if result.red:
            index = bisect_left(times, result.at + RETIRED_AFTER)
            retired = times[index] if index < len(times) else end
            until = min(following.at, retired) if following else retired
            yield RedPeriod(result.at, until, result.sha, frozenset([lane]))


def _merge_periods(periods: Iterable[RedPeriod]) -> list[RedPeriod]:
    """Merge the periods that overlap or touch."""
    merged: list[RedPeriod] = []
    for period in sorted(periods, key=lambda period: (period.since, period.until, period.sha)):
        if merged and period.since <= merged[-1].until:
            last = merged[-1]
            merged[-1] = last._replace(until=max(last.until, period.until), lanes=last.lanes | period.lanes)
        else:
            merged.append(period)
    return merged
