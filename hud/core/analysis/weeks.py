"""Weeks, and when their reports are due.

Weeks are in UTC, so that subscribers can share a report. A week is named by the date of its first day. `first_day` and
`weekday` count from Monday, which is 0.
"""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

WEEK = timedelta(weeks=1)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def week_of(day: date, first_day: int = 0) -> date:
    """Return the start of the day's week."""
    return day - timedelta(days=(day.weekday() - first_day) % 7)


def last_whole_week(now: datetime, first_day: int = 0) -> date:
    """Return the start of the latest week that has ended."""
    return week_of(now.astimezone(UTC).date(), first_day) - WEEK


def week_start(week: date) -> datetime:
    """Return the time at which the week begins."""
    return datetime.combine(week, time(), UTC)


def week_end(week: date) -> datetime:
    """Return the time at which the next week begins."""
    return week_start(week + WEEK)


def week_text(week: date) -> str:
    """Format a week as `2 to 8 Mar 2026`."""
    last = week + timedelta(days=6)
    first = f"{week.day}" if week.month == last.month else f"{week.day} {week:%b}"
    return f"{first} to {last.day} {last:%b %Y}"


def due_time(week: date, weekday: int, hour: int, zone: str) -> datetime:
    """Return when a week's report is sent: in the week after, and never before the week is over in UTC.

    An hour that a change of the clocks repeats counts the first time, and one that it skips counts as the next.
    """
    local = datetime.combine(week + WEEK + timedelta(days=(weekday - week.weekday()) % 7), time(hour), ZoneInfo(zone))
    return max(local.astimezone(UTC), week_end(week))


def latest_due_week(now: datetime, weekday: int, hour: int, zone: str, first_day: int = 0) -> date:
    """Return the start of the latest week whose report is due by now on this schedule."""
    week = last_whole_week(now, first_day)
    while due_time(week, weekday, hour, zone) > now:
        week -= WEEK
    return week


def next_due_time(now: datetime, weekday: int, hour: int, zone: str, first_day: int = 0) -> datetime:
    """Return when the next report on this schedule is due."""
    return due_time(latest_due_week(now, weekday, hour, zone, first_day) + WEEK, weekday, hour, zone)
