"""Notifies the workers that there is work. Beat does so every few seconds too, so a lost message costs only time."""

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
from hud.core.tasks.app import NOTIFICATION_TTL_SECONDS, WORK_TASK, app

logger = logging.getLogger(__name__)

DEBOUNCE_SECONDS = 0.25
MAX_NOTIFICATIONS = 20
"""How many may wait in one queue. More would help nobody, and would fill Redis while a queue has no worker."""
BROKER_ERRORS = (KombuError, RedisError, OSError)
_debouncing = threading.Lock()


def notify_workers_on_commit() -> None:
    """Notify the workers after the transaction commits.

    It is done from a thread, so that no page waits for a broker that hangs.
    """
    transaction.on_commit(lambda: _debounce(0))


def notify_workers_debounced() -> None:
    """Notify the workers shortly after the transaction commits. A burst of calls sends one message."""
    transaction.on_commit(lambda: _debounce(DEBOUNCE_SECONDS))


def _debounce(seconds: float) -> None:
    """Notify the workers from a thread after this delay, unless a notification is already waiting."""

    def run() -> None:
        _debouncing.release()
        notify_workers()

    if _debouncing.acquire(blocking=False):
        timer = threading.Timer(seconds, run)
        timer.daemon = True
        timer.start()


def notify_workers(queues: Iterable[Queue] = Queue) -> None:
    """Send the queues' workers a message to look for work. A broker that is down is only logged."""
    try:
        with broker_connection() as connection:
            # The embedded broker has one worker, which takes every queue.
            for queue in queues if settings.REDIS_URL else [Queue.URGENT]:
                if messages_waiting(connection, queue) < MAX_NOTIFICATIONS:
                    expires = NOTIFICATION_TTL_SECONDS
                    app.send_task(WORK_TASK, queue=queue.value, connection=connection, retry=False, expires=expires)
    except BROKER_ERRORS as error:
        logger.info("the broker is down: %s", error)


def send_task(task: str) -> None:
    """Send a Celery task by name. A broker that is down is only logged."""
    try:
        with broker_connection() as connection:
            app.send_task(task, connection=connection, retry=False)
    except BROKER_ERRORS as error:
        logger.warning("%s was not started, since the broker is down: %s", task, error)


def messages_waiting(connection: Connection, queue: Queue) -> int:
    """Return how many messages the broker holds for the queue."""
    return int(connection.default_channel.queue_declare(queue.value).message_count)  # type: ignore[attr-defined]


@contextmanager
def broker_connection() -> Iterator[Connection]:
    """Open a connection to the broker that fails at once, without retries."""
    with app.connection_for_write(transport_options={"max_retries": 0, "socket_timeout": 2}) as connection:
        yield connection
