"""A lane's time limit, which GitHub only states when a job runs into it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

GITHUB_DEFAULT_SECONDS = 360 * 60
NEAR_LIMIT_SHARE = 0.8
GRACE_SECONDS = 300
"""GitHub gives a job this many seconds to stop."""
JOB_LIMIT = re.compile(
    r"maximum execution time of "
    r"(?:(?P<only>\d{1,5}) minutes|(?=\d+[hm])(?:(?P<hours>\d{1,3})h)?(?:(?P<minutes>\d{1,3})m)?)"
)
STEP_LIMIT = re.compile(r"has timed out after (\d{1,5}) minutes")


@dataclass(frozen=True)
class TimeLimit:
    """How long a lane's jobs may run."""

    seconds: int
    assumed: bool
    """No job has shown it, so it is GitHub's default."""


def limit_hit(messages: Iterable[str], timed_out: bool, duration: int | None, test_seconds: int | None) -> int | None:
    """Return the time limit that a job ran into, in seconds from its start, or None.

    A step's limit counts if it cut the job's tests short.
    """
    text = "\n".join(messages)
    stated = JOB_LIMIT.search(text) if timed_out else None
    if stated:
        hours = int(stated["hours"] or 0)
        minutes = int(stated["only"] or stated["minutes"] or 0)
        return (3600 * hours + 60 * minutes) or None
    step_limits = [60 * int(step_minutes) for step_minutes in STEP_LIMIT.findall(text)]
    tests_cut_short = any(0 <= (test_seconds or 0) - limit < GRACE_SECONDS for limit in step_limits)
    if timed_out or tests_cut_short:
        return duration or None
    return None


def infer_time_limit(last_hit: int | None, longest_lately: float | None, on_actions: bool) -> TimeLimit | None:
    """Return the limit that a job last hit, or else GitHub's default on Actions.

    A limit that recent jobs have outlasted was raised, and is not returned.
    """
    longest = longest_lately or 0
    if last_hit and longest <= last_hit + GRACE_SECONDS:
        return TimeLimit(last_hit, assumed=False)
    if on_actions and longest <= GITHUB_DEFAULT_SECONDS + GRACE_SECONDS:
        return TimeLimit(GITHUB_DEFAULT_SECONDS, assumed=True)
    return None
