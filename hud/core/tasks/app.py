"""The Celery app: `hud worker` and `hud beat` run it, and so does `hud serve`."""

import logging
import os
import warnings
from typing import Any

from celery import Celery
from celery.exceptions import SecurityWarning
from celery.schedules import crontab
from celery.signals import beat_init, celeryd_init, setup_logging, worker_init, worker_process_init, worker_ready
from django.conf import settings
from kombu import Queue

from hud.core.services.garbage_collection import spare_loaded_objects
from hud.core.tasks.spool import spool_options

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hud.site.settings")

WORK_TASK = "hud.work"
TIDY_TASK = "hud.tidy"
NOTIFICATION_TTL_SECONDS = 30
REDIS_TIMEOUT_SECONDS = 10
"""A worker that waits this long for a reply connects again. Redis answers each poll within a second."""
QUEUES = ("urgent", "bulk", "outgoing")
"""As in `hud.core.models.queues`, which cannot be imported before Django is set up."""

app = Celery("hud", include=["hud.site.tasks"])
app.conf.update(
    task_ignore_result=True,
    task_queues=[Queue(name, routing_key=name) for name in QUEUES],
    task_default_queue="bulk",
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_max_memory_per_child=400_000,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_scheduler="hud.core.tasks.scheduler:Scheduler",
    beat_schedule={
        WORK_TASK: {"task": WORK_TASK, "schedule": 3.0},
        TIDY_TASK: {"task": TIDY_TASK, "schedule": crontab(minute="17")},
    },
)
if settings.REDIS_URL:
    # A message whose acknowledgement met a Redis that was down would hold its prefetch slot forever, and the worker
    # would never ask for another. No message is worth restoring, so none is acknowledged there.
    options = {"socket_connect_timeout": 2, "socket_timeout": REDIS_TIMEOUT_SECONDS, "ack_emulation": False}
    app.conf.update(broker_url=settings.REDIS_URL, broker_transport_options=options)
else:
    app.conf.update(
        broker_url="filesystem://localhost",
        broker_transport="hud.core.tasks.spool:Transport",
        broker_transport_options=spool_options(settings.HUD_DATA_DIR),
    )


@setup_logging.connect
def keep_own_logging(**_: object) -> None:
    """Keep Celery from configuring logging.

    With no receiver, Celery would add handlers in a format of its own.
    """
    logging.captureWarnings(True)


@celeryd_init.connect
def _warn_of_root(**_: object) -> None:
    """Warn in one line if the worker runs as root.

    Celery's own warning fills eight lines, and advises an option that `hud` does not have.
    """
    if os.geteuid() == 0:
        warnings.filterwarnings("ignore", category=SecurityWarning)
        logging.getLogger(__name__).warning("The worker runs as root. On a server, give it a user of its own.")


@worker_ready.connect
def _close_redis_after_fork(sender: Any, **_: object) -> None:
    """Have each process that the worker forks from now on close its copy of the worker's connection to Redis.

    A copy would keep a lost connection in the worker's epoll set. Its events would then be taken for those of the next
    connection, and the worker would wait for a reply that it has not asked for.
    """

    def close(**_: object) -> None:
        if sender.task_consumer and (connection := sender.task_consumer.channel.client.connection):
            connection.disconnect()

    if settings.REDIS_URL:
        worker_process_init.connect(close, weak=False)


@beat_init.connect
@worker_init.connect
def _tune_garbage_collector(**_: object) -> None:
    spare_loaded_objects()
