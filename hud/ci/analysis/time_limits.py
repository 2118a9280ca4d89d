"""A lane's time limit, which GitHub only tells when a job runs into it."""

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
    seconds: int
    assumed: bool
    """No job has shown it, so it is GitHub's default."""


def limit_hit(messages: Iterable[str], timed_out: bool, duration: int | None, test_seconds: int | None) -> int | None:
    """In seconds from the job's start. A step's own limit counts if it cut the job's work short."""
    text = "\n".join(messages)
    if timed_out and (stated := JOB_LIMIT.search(text)):
        return 3600 * int(stated["hours"] or 0) + 60 * int(stated["only"] or stated["minutes"] or 0) or None
    of_work = any(0 <= (test_seconds or 0) - 60 * int(minutes) < GRACE_SECONDS for minutes in STEP_LIMIT.findall(text))
    return (duration or None) if timed_out or of_work else None


def infer_time_limit(last_hit: int | None, longest_lately: float | None, on_actions: bool) -> TimeLimit | None:
    """A limit that jobs have lately outlasted was raised."""
    known = (last_hit and TimeLimit(last_hit, False), on_actions and TimeLimit(GITHUB_DEFAULT_SECONDS, True))
    return next((limit for limit in known if limit and (longest_lately or 0) <= limit.seconds + GRACE_SECONDS), None)
