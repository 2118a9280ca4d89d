"""Checks the database, the broker, and the processes that do the work."""

import time
from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import CommandError
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Count
from django.urls import reverse
from django.utils import timezone

from hud.core.analysis.formatting import count_text, duration_text
from hud.core.models import Heartbeat, Work
from hud.core.models.operations import SCHEDULER
from hud.core.models.queues import Queue
from hud.core.services.encryption import key_fingerprint
from hud.core.tasks.notify import BROKER_ERRORS, broker_connection, messages_waiting, notify_workers
from hud.management.database import prepare_database
from hud.management.doctor.findings import CheckResult, cause_of, failed, ok, warning
from hud.ops.queries import database_bytes
from ingest.limits import size_text

SILENT_AFTER = timedelta(seconds=30)
ANSWER_SECONDS = 3


def check_database() -> Iterator[CheckResult]:
    """Check that the database can be reached, and has this version's migrations."""
    embedded = connection.vendor == "sqlite"
    try:
        if embedded:
            prepare_database()
        executor = MigrationExecutor(connection)
        pending = executor.migration_plan(executor.loader.graph.leaf_nodes())
        size = size_text(database_bytes())
    except CommandError as error:
        cause, _, remedy = str(error).rpartition(". ")
        yield failed(cause, remedy)
        return
    except DatabaseError as error:
        yield failed(f"cannot be used ({cause_of(error)})", "Start PostgreSQL, or correct DATABASE_URL.")
        return
    if executor.loader.applied_migrations.keys() - executor.loader.graph.nodes.keys():
        yield failed("migrated by a newer version", "Upgrade this installation, or restore an earlier backup.")
    elif pending:
        yield failed(f"{count_text(len(pending), 'migration')} pending", "Run `hud migrate`.")
    else:
        yield ok(f"{connection.display_name} at {connection.settings_dict['NAME']}, {size}")


def check_broker() -> Iterator[CheckResult]:
    """Check that Redis can be reached, if it is used."""
    if not settings.REDIS_URL:
        yield ok("embedded in `hud serve`")
        return
    server = urlsplit(settings.REDIS_URL).netloc.rpartition("@")[2]
    try:
        with broker_connection() as redis:
            messages_waiting(redis, Queue.URGENT)
    except BROKER_ERRORS as error:
        remedy = "Start Redis, or correct REDIS_URL. Until then pages work, and work waits."
        yield failed(f"Redis at {server} cannot be used ({cause_of(error)})", remedy)
    else:
        yield ok(f"Redis at {server}")


def check_workers() -> Iterator[CheckResult]:
    """Check that each queue has a worker, and warn of work that has failed permanently."""
    fresh = Heartbeat.objects.filter(part__in=list(Queue), seen_at__gt=timezone.now() - SILENT_AFTER)
    if fresh.count() < len(Queue):
        # Without beat nothing wakes a worker, so its silence would prove nothing.
        notify_workers()
        deadline = time.monotonic() + ANSWER_SECONDS
        while fresh.count() < len(Queue) and time.monotonic() < deadline:
            time.sleep(0.2)
    yield from (_check_heartbeat(queue, f"{queue} queue", f"worker {queue}") for queue in Queue)
    failed_counts = Work.objects.filter(set_aside=True).values_list("repository__full_name").annotate(Count("id"))
    for name, count in failed_counts:
        remedy = f"{reverse('status', args=name.split('/'))} lists the causes. Press Sync now there to retry."
        yield warning(f"{name} has {count_text(count, 'work item')} set aside", remedy)


def check_beat() -> Iterator[CheckResult]:
    """Check that the scheduler is running."""
    yield _check_heartbeat(SCHEDULER, "the scheduler", "beat")


def _check_heartbeat(part: str, name: str, command: str) -> CheckResult:
    """Check that a part's heartbeat is recent and has our secret key. `command` is what would start it."""
    remedy = f"Start `hud {command}`, and check its log and Redis." if settings.REDIS_URL else "Start `hud serve`."
    heartbeat = Heartbeat.objects.filter(part=part).first()
    if not heartbeat:
        return failed(f"{name}: never seen running", remedy)
    silence = max(timezone.now() - heartbeat.seen_at, timedelta())
    seen = f"{name}: last seen {duration_text(silence.total_seconds())} ago"
    if silence > SILENT_AFTER:
        return failed(seen, remedy)
    if heartbeat.key_mark != key_fingerprint():
        return failed(f"{name}: runs with another secret key", "Give every process the same HUD_SECRET_KEY.")
    return ok(seen)
