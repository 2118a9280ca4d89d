"""Renews the leases of running work. A lease is short, so that a killed worker's work is soon taken over."""

import functools
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from hud.core.models import Work
from hud.core.models.queues import queue_of
from hud.core.services import queue
from hud.core.services.heartbeats import record_heartbeat

logger = logging.getLogger(__name__)

RENEWALS_PER_LEASE = 6


@contextmanager
def renewing_lease(work: Work) -> Iterator[None]:
    """Keep the work item's lease from expiring while the block runs."""
    claim_times = _leased_work(os.getpid())
    claim_times[work] = time.monotonic()
    try:
        yield
    finally:
        claim_times.pop(work, None)


@functools.cache
def _leased_work(process: int) -> dict[Work, float]:
    """Return this process's running work, with the time of each claim, and start the thread that renews it.

    It is cached by process id, since a forked child inherits no thread.
    """
    claim_times: dict[Work, float] = {}
    threading.Thread(target=_keep_renewing, args=[claim_times], daemon=True).start()
    return claim_times


def _keep_renewing(claim_times: dict[Work, float]) -> None:
    while True:
        interval = queue.LEASE.total_seconds() / RENEWALS_PER_LEASE
        time.sleep(interval)
        for work, claimed_at in claim_times.copy().items():
            if time.monotonic() - claimed_at > interval:
                _renew(work)


def _renew(work: Work) -> None:
    try:
        queue.renew(work)
        record_heartbeat(queue_of(work.kind))
    except Exception as error:
        # The process has no other thread to renew its leases, so nothing may end this one.
        logger.info("The lease of %s %s was not renewed: %s", work.kind, work.key, error)
    connection.close()
