"""How long each kind of work may take, and the timer that interrupts it then."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings

from hud.core.analysis.formatting import duration_text
from hud.core.models.queues import Queue, queue_of
from hud.core.models.work import WorkKind

LIMITS_BY_QUEUE = {
    Queue.URGENT: timedelta(minutes=10),
    Queue.OUTGOING: timedelta(minutes=10),
    Queue.BULK: timedelta(minutes=30),
}
LIMITS_BY_KIND: dict[str, timedelta] = {
    # These download files of up to several gigabytes.
    WorkKind.LOG: timedelta(hours=1),
    WorkKind.ARTIFACT: timedelta(hours=1),
    WorkKind.JENKINS_BUILD: timedelta(hours=1),
}
REPEAT_INTERRUPT_SECONDS = 10
"""An interrupt can be lost: a frozen process may take the signal in another thread when it wakes."""


class TimeLimitError(KeyboardInterrupt):
    """A work item has run past its time limit.

    As a KeyboardInterrupt it passes through `except Exception`, and psycopg cancels the query that it interrupts.
    """


def time_limit_seconds(kind: str) -> float:
    """Return how long one try of this kind of work may take."""
    limit = LIMITS_BY_KIND.get(kind, LIMITS_BY_QUEUE[queue_of(kind)])
    return settings.HUD_WORK_TIMEOUT_SECONDS or limit.total_seconds()


@contextmanager
def interrupted_after(seconds: float) -> Iterator[None]:
    """Raise TimeLimitError in the block once it has run this long. Only the main thread can be interrupted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise TimeLimitError(f"exceeded the time limit of {duration_text(seconds)}")

    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds, REPEAT_INTERRUPT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
