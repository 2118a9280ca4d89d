"""The tests' clock. Every run starts at the same time, so that no result depends on the hour or the date."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import time_machine

NOW = datetime(2026, 6, 17, 12, tzinfo=UTC)
"""A Wednesday at noon, far from the end of a day, a week, a month and a year."""
_REAL_START = datetime.now(UTC).replace(microsecond=0)
_is_real = False


def ago(**span):
    """Return a time before the start of the test run, by the clock in use."""
    return (_REAL_START if _is_real else NOW) - timedelta(**span)


def simulated_clock():
    """Use a clock that has been running since `NOW`."""
    return time_machine.travel(NOW + (datetime.now(UTC) - _REAL_START))


@contextmanager
def real_clock():
    """Leave the clock alone, and make `ago` follow it."""
    global _is_real
    _is_real = True
    try:
        yield
    finally:
        _is_real = False


def is_set_by_test():
    """Return whether the test has set a clock of its own."""
    return len(time_machine.traveller_stack) > (0 if _is_real else 1)
