"""Holds the lease of running work: renews it until the time limit, and stops the writes of a worker that has lost it.

A lease is short, so that a killed worker's work is soon taken over.
"""

import faulthandler
import functools
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from django.db import connection

from hud.core.models import Work
from hud.core.models.queues import queue_of
from hud.core.services import queue
from hud.core.services.heartbeats import record_heartbeat
from hud.core.services.time_limits import time_limit_seconds

logger = logging.getLogger(__name__)

RENEWALS_PER_LEASE = 6
EXIT_GRACE_SECONDS = 30
"""How long after its time limit a handler that cannot be interrupted ends its process."""
MAX_IDLE_LEASES = 6
"""How many leases long PostgreSQL lets a frozen worker keep a transaction, and with it its locks."""
STDERR = 2
WRITE = re.compile(r'\s*(INSERT|UPDATE|DELETE)\b(?![a-z ]*"hud_work")', re.IGNORECASE)
"""The queue's own table is left out: its statements name the owner, or queue work, which is always safe."""
OWNER_QUERIES = {
    # A transaction holds the only write lock, so no claim can come before its end.
    "sqlite": "SELECT 1 FROM hud_work WHERE id = {id} AND leased_by = {owner}",
    # A claim skips the row until the transaction ends. Renewing it and queueing it again do not wait.
    "postgresql": "SELECT set_config('idle_in_transaction_session_timeout', '{idle_ms}', true) "
    "FROM hud_work WHERE id = {id} AND leased_by = {owner} FOR KEY SHARE",
}


class LeaseLostError(Exception):
    """The work item has been taken over by another worker, or deleted."""

    def __init__(self) -> None:
        super().__init__("the worker lost its lease and stopped")


@dataclass(eq=False)
class _Lease:
    """A work item that this process runs. The times are those of `time.monotonic`."""

    work: Work
    deadline: float
    renewed_at: float = field(default_factory=time.monotonic)
    has_exit_timer: bool = False


_current: ContextVar[_Lease] = ContextVar("lease")
_exit_timer_lock = threading.Lock()


@contextmanager
def renewing_lease(work: Work) -> Iterator[None]:
    """Renew the item's lease while the block runs, up to its time limit.

    Once the lease is lost, a write to the database in the block raises LeaseLostError.
    """
    lease = _Lease(work, time.monotonic() + time_limit_seconds(work.kind))
    leases = _leases(os.getpid())
    leases.add(lease)
    token = _current.set(lease)
    try:
        with connection.execute_wrapper(_fence_writes):
            yield
    finally:
        _current.reset(token)
        with _exit_timer_lock:
            leases.discard(lease)
            if lease.has_exit_timer:
                faulthandler.cancel_dump_traceback_later()


def renew_current_lease() -> None:
    """Renew the running item's lease, or raise LeaseLostError. Call it just before a write to another service."""
    lease = _current.get()
    lease.renewed_at = time.monotonic()
    if not queue.renew(lease.work):
        raise LeaseLostError


def _fence_writes(execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
    """Run a statement, unless it writes and the running item has another owner by now."""
    if WRITE.match(sql):
        lease = _current.get()
        # On SQLite a long transaction keeps the renewing thread out.
        if lease.renewed_at + queue.LEASE.total_seconds() / 2 < time.monotonic() < lease.deadline:
            renew_current_lease()
        _check_owner(lease.work)
    return execute(sql, *arguments)


def _check_owner(work: Work) -> None:
    """Raise LeaseLostError unless the item is still ours. It asks the driver itself, since every write waits for it."""
    idle_ms = round(MAX_IDLE_LEASES * queue.LEASE.total_seconds() * 1000)
    query = OWNER_QUERIES[connection.vendor].format(id=work.pk, owner=work.leased_by, idle_ms=idle_ms)
    connection.ensure_connection()
    with connection.wrap_database_errors:
        if not connection.connection.execute(query).fetchall():
            raise LeaseLostError


@functools.cache
def _leases(process: int) -> set[_Lease]:
    """Return this process's leases, and start the thread that renews them.

    It is cached by process id, since a forked child inherits no thread.
    """
    leases: set[_Lease] = set()
    threading.Thread(target=_keep_renewing, args=[leases], daemon=True).start()
    return leases


def _keep_renewing(leases: set[_Lease]) -> None:
    while True:
        interval = queue.LEASE.total_seconds() / RENEWALS_PER_LEASE
        time.sleep(interval)
        for lease in leases.copy():
            with _exit_timer_lock:
                if lease in leases and not lease.has_exit_timer:
                    _start_exit_timer(lease)
            now = time.monotonic()
            if lease.renewed_at + interval < now < lease.deadline and _renew(lease.work):
                lease.renewed_at = now


def _start_exit_timer(lease: _Lease) -> None:
    """Have the process print its stack and exit if the item outlasts its time limit, even within C code."""
    seconds = max(lease.deadline - time.monotonic(), 0) + EXIT_GRACE_SECONDS
    faulthandler.dump_traceback_later(seconds, exit=True, file=STDERR)
    lease.has_exit_timer = True


def _renew(work: Work) -> bool:
    """Renew the lease and record a heartbeat. Return whether the lease was renewed."""
    try:
        renewed = queue.renew(work)
        if renewed:
            record_heartbeat(queue_of(work.kind))
    except Exception as error:
        # The process has no other thread to renew its leases, so nothing may end this one.
        logger.info("The lease of %s %s was not renewed: %s", work.kind, work.key, error)
        renewed = False
    connection.close()
    return renewed
