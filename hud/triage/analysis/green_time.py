"""For how much of a period no lane of a branch was red."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

RETIRED_AFTER = timedelta(days=7)
"""A lane that stops running while it is red holds the branch red no longer than this."""


class LaneResult(NamedTuple):
    at: datetime
    """When the commit landed."""
    sha: str
    red: bool


class RedPeriod(NamedTuple):
    since: datetime
    until: datetime
    sha: str
    """The first commit that failed."""
    lanes: frozenset[int]

    @property
    def seconds(self) -> float:
        return (self.until - self.since).total_seconds()


@dataclass(frozen=True)
class GreenTime:
    since: datetime
    until: datetime
    """The branch's state is known between these."""
    red: Sequence[RedPeriod]

    @property
    def share(self) -> float | None:
        return self.share_between(self.since, self.until)

    def share_between(self, since: datetime, until: datetime) -> float | None:
        since, until = max(since, self.since), min(until, self.until)
        if until <= since:
            return None
        overlaps = (max(min(item.until, until) - max(item.since, since), timedelta()) for item in self.red)
        return 1 - sum(overlaps, timedelta()) / (until - since)


def compute_green_time(lanes: dict[int, list[LaneResult]], since: datetime, until: datetime) -> GreenTime:
    """Each lane's results come oldest first. Without a result in the period, nothing is known of it."""
    times = [result.at for results in lanes.values() for result in results]
    if not any(since <= at < until for at in times):
        return GreenTime(since, since, [])
    cut = (
        item._replace(since=max(item.since, since), until=min(item.until, until))
        for lane, results in lanes.items()
        for item in _red_periods(lane, results)
    )
    return GreenTime(max(since, min(times)), until, _merge_periods(item for item in cut if item.since < item.until))


def _red_periods(lane: int, results: Sequence[LaneResult]) -> Iterator[RedPeriod]:
    for result, following in zip(results, [*results[1:], None], strict=False):
        if result.red:
            retired = result.at + RETIRED_AFTER
            yield RedPeriod(
                result.at, min(following.at, retired) if following else retired, result.sha, frozenset([lane])
            )


def _merge_periods(stretches: Iterable[RedPeriod]) -> list[RedPeriod]:
    joined: list[RedPeriod] = []
    for item in sorted(stretches, key=lambda item: item[:3]):
        if joined and item.since <= (last := joined[-1]).until:
            joined[-1] = last._replace(until=max(last.until, item.until), lanes=last.lanes | item.lanes)
        else:
            joined.append(item)
    return joined
