"""The Celery tasks, which run what the features' `tasks.py` register.

`HANDLERS` has the function for each kind of work. `ON_WAKE` runs whenever a worker wakes, and `HOURLY` once an hour.
"""

import logging
import time
from datetime import timedelta

from django.db import OperationalError
from django.db.models import Q

from hud.core.models.queues import Queue, in_queues
from hud.core.models.work import WorkKind
from hud.core.services.heartbeats import record_heartbeat
from hud.core.services.queue import seconds_until_due
from hud.core.services.time_limits import time_limit_seconds
from hud.core.tasks.app import TIDY_TASK, WORK_TASK, app
from hud.core.tasks.notify import notify_workers, notify_workers_debounced
from hud.features import registered_items
from hud.site.worker import BlockedError, reset_progress, run_next_work
from ingest.errors import first_line

logger = logging.getLogger(__name__)

TIME_SLICE_SECONDS = 2
"""A task ends this soon, so that a worker that is asked to stop does."""
MAX_TASK_SECONDS = int(max(map(time_limit_seconds, WorkKind))) + 300
"""Celery then kills the process, which may be frozen, or hang outside any work item."""
MAX_WAIT = timedelta(seconds=1)
ON_WAKE = registered_items("tasks", "ON_WAKE")
HOURLY = registered_items("tasks", "HOURLY")


@app.task(name=WORK_TASK, time_limit=MAX_TASK_SECONDS)
def work() -> None:
    """Do the most urgent work for one time slice. If there is more, notify the workers again.

    A message only wakes the worker, which then chooses among all of its queues, so that priorities hold across them.
    """
    queues = [Queue(name) for name in app.amqp.queues.consume_from]
    queue_filter = in_queues(queues)
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    try:
        for queue in queues:
            record_heartbeat(queue)
        reset_progress()
        for schedule in ON_WAKE:
            schedule()
        if not run_next_work(queue_filter):
            return
        notify_workers()
        while _work_and_notify(queue_filter) or _wait_for_work(queue_filter):
            if time.monotonic() > deadline:
                notify_workers(queues)
                return
    except (BlockedError, OperationalError) as error:
        logger.warning("%s", first_line(error))


def _work_and_notify(queue_filter: Q) -> bool:
    """Do one work item, if there is one, and notify other queues' workers of what may follow from it."""
    done = run_next_work(queue_filter)
    # An empty filter means that this worker serves every queue.
    if done and queue_filter:
        notify_workers_debounced()
    return done


def _wait_for_work(queue_filter: Q) -> bool:
    """Sleep until the next postponed item is due, if that is within a second, and return whether it is.

    Otherwise a comment that waits briefly for a log, say, would wait for the next beat.
    """
    seconds = seconds_until_due(MAX_WAIT, queue_filter)
    if seconds is not None:
        time.sleep(seconds)
    return seconds is not None


@app.task(name=TIDY_TASK, time_limit=MAX_TASK_SECONDS)
def tidy() -> None:
    """Run the features' hourly clean-ups."""
    for clean_up in HOURLY:
        clean_up()
