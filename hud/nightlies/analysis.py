"""Infers a workflow's schedule from when it ran, and so the nights on which it should have run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from statistics import median_low

from hud.triage.analysis.facts import DAY, start_of_day

GRACE = timedelta(hours=3)
"""GitHub starts a scheduled run late when it is busy."""
RUNS_TO_INFER_TIME = 15
FREQUENT_RUNS_PER_DAY = 1.5
"""Runs for each day that has any."""
WEEKS_TO_INFER_DAY_OFF = 2


@dataclass(frozen=True)
class Schedule:
    """A scheduled workflow's usual time of day, and the nights on which it ran."""

    usual: timedelta | None
    """The time of day in UTC. None for a workflow that runs several times a day."""
    nights: Sequence[date] = ()
    """Those on which it ran, in order."""

    def night_of(self, moment: datetime) -> date:
        """Return the UTC day that a run starting at this time belongs to.

        A run that was due just before midnight belongs to that day, however late it starts.
        """
        at = moment.astimezone(UTC)
        if self.usual is not None:
            # Move the usual time to noon.
            at += DAY / 2 - self.usual
        return at.date()

    def missed(self, known_until: datetime) -> set[date]:
        """Return the nights since its first run on which it was due and did not run.

        It takes two runs to know a schedule.
        """
        gaps = [(after - before).days for before, after in pairwise(self.nights)]
        if not gaps:
            return set()
        last_due = (known_until.astimezone(UTC) - GRACE - (DAY if self.usual is None else self.usual)).date()
        period = median_low(gaps)
        ends = (*self.nights[1:], last_due + DAY)
        due = {
            night + DAY * days
            for night, end in zip(self.nights, ends, strict=True)
            for days in range(period, (end - night).days, period)
        }
        if period == 1:
            return {night for night in due if night.weekday() not in self._days_off()}
        # Such as Mondays and Thursdays, or the first of the month.
        return due if all(gap % period == 0 for gap in gaps) else set()

    def _days_off(self) -> set[int]:
        """Return the weekdays on which it never ran, although they came up often enough to know."""
        span = [self.nights[0] + DAY * days for days in range((self.nights[-1] - self.nights[0]).days)]
        unused = set(range(7)) - {night.weekday() for night in self.nights}
        return {day for day in unused if sum(night.weekday() == day for night in span) >= WEEKS_TO_INFER_DAY_OFF}


def infer_schedule(starts: Sequence[datetime]) -> Schedule:
    """Infer a schedule from the start times of runs, which must be in order and not empty."""
    usual = None
    if len(starts) <= FREQUENT_RUNS_PER_DAY * len({start.astimezone(UTC).date() for start in starts}):
        times = [_time_of_day(start) for start in starts[-RUNS_TO_INFER_TIME:]]
        usual = _most_central(times)
    return Schedule(usual, sorted(set(map(Schedule(usual).night_of, starts))))


def _most_central(times: Sequence[timedelta]) -> timedelta:
    """Return the time of day that is closest to all the others."""

    def total_distance(time: timedelta) -> timedelta:
        return sum((_apart(time, other) for other in times), timedelta())

    return min(times, key=total_distance)


def _time_of_day(at: datetime) -> timedelta:
    return at - start_of_day(at)


def _apart(one: timedelta, other: timedelta) -> timedelta:
    """Return the distance between two times of day, across midnight if that is shorter."""
    return min((one - other) % DAY, (other - one) % DAY)
