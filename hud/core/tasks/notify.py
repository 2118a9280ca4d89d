"""Tells the workers that there is work. Beat does so every few seconds too, so a lost message costs only time."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import transaction
from kombu import Connection
from kombu.exceptions import KombuError
from redis import RedisError

from hud.core.models.queues import Queue
from hud.core.tasks.app import NUDGE_LIFETIME_SECONDS, WORK, app

logger = logging.getLogger(__name__)

GATHER_SECONDS = 0.25
MOST_NUDGES = 20
"""Waiting in one queue. More would wake nobody, and would fill Redis while a queue has no worker."""
BROKER_ERRORS = (KombuError, RedisError, OSError)
_gathering = threading.Lock()


def wake_workers() -> None:
    """From a thread, so that no page waits for a broker that hangs."""
    transaction.on_commit(lambda: _gather(0))


def wake_workers_soon() -> None:
    """For a caller that is called in bursts. A burst sends one message."""
    transaction.on_commit(lambda: _gather(GATHER_SECONDS))


def _gather(seconds: float) -> None:
    def run() -> None:
        _gathering.release()
        nudge()

    if _gathering.acquire(blocking=False):
        timer = threading.Timer(seconds, run)
        timer.daemon = True
        timer.start()


def nudge(queues: Iterable[Queue] = Queue) -> None:
    try:
        with broker() as connection:
            # The embedded broker has one worker, which takes every queue.
            for queue in queues if settings.REDIS_URL else [Queue.URGENT]:
                if messages_waiting(connection, queue) < MOST_NUDGES:
                    expires = NUDGE_LIFETIME_SECONDS
                    app.send_task(WORK, queue=queue.value, connection=connection, retry=False, expires=expires)
    except BROKER_ERRORS as error:
        logger.info("the broker is down: %s", error)


def send(task: str) -> None:
    try:
        with broker() as connection:
            app.send_task(task, connection=connection, retry=False)
    except BROKER_ERRORS as error:
        logger.warning("%s was not started, since the broker is down: %s", task, error)


def messages_waiting(connection: Connection, queue: Queue) -> int:
    return int(connection.default_channel.queue_declare(queue.value).message_count)  # type: ignore[attr-defined]


@contextmanager
def broker() -> Iterator[Connection]:
    """A connection that gives up at once."""
    with app.connection_for_write(transport_options={"max_retries": 0, "socket_timeout": 2}) as connection:
        yield connection
