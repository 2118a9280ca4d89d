"""Beat, which keeps no state and carries on through an outage of the broker or the database."""

import logging
from typing import Any

from celery import beat
from django.db import Error, connection

from hud.core.models.operations import SCHEDULER
from hud.core.services.heartbeats import record_heartbeat
from hud.core.tasks.app import WORK_TASK
from hud.core.tasks.notify import notify_workers, send_task
from ingest.errors import first_line

logger = logging.getLogger(__name__)


class Scheduler(beat.Scheduler):
    """Celery's scheduler, sending through connections that never wait for the broker."""

    # Celery's own would wait for the broker.
    producer = None  # type: ignore[assignment]

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        """Send the task that is due, and record a heartbeat."""
        if entry.task == WORK_TASK:
            notify_workers()
        else:
            send_task(str(entry.task))
        try:
            record_heartbeat(SCHEDULER)
        except Error as error:
            logger.warning("%s", first_line(error))
            connection.close()
