"""Finds pools in which jobs wait far longer than they usually do."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.fleet.queries.pools import QUEUED
from hud.lanes.queries.job_metrics import job_metrics

LONG_WAIT_SECONDS = 1800
LONG_WAIT_FACTOR = 2
OVERDUE_JOBS = 5
BASELINE_PERIOD = timedelta(days=14)
DROPPED_AFTER = timedelta(days=1)
"""GitHub gives up on a job that has waited this long."""


@dataclass(frozen=True)
class PoolQueue:
    """The jobs that are waiting for a pool, against its usual wait in seconds."""

    name: str
    waiting: int
    overdue: int
    """They have waited longer than `limit` seconds."""
    limit: float
    usual: float | None
    """The 90th percentile, before the last day."""

    @property
    def is_growing(self) -> bool:
        """Whether enough jobs are overdue to raise an alert."""
        return self.overdue >= OVERDUE_JOBS

    @property
    def is_long(self) -> bool:
        """Whether any job is overdue.

        This is looser than `is_growing`, so that a queue that hovers about the limit is reported once.
        """
        return self.overdue > 0


def pool_queues(repository: Repository, now: datetime, gpu: str = "") -> list[PoolQueue]:
    """Return the queue of each pool in which some job has waited longer than `LONG_WAIT_SECONDS`."""
    queued = Selection(repository, now - DROPPED_AFTER, now, gpu).jobs().filter(QUEUED).exclude(pool=None)
    queues = []
    rows: Any = queued.values_list("pool", "created_at", named=True)
    for pool, jobs in group_by(rows, lambda job: job.pool).items():
        waits = [(now - job.created_at).total_seconds() for job in jobs]
        if max(waits) > LONG_WAIT_SECONDS:
            baseline = Selection(repository, now - BASELINE_PERIOD, now - DROPPED_AFTER, pool=pool)
            usual = job_metrics(baseline, timed=["queue"]).queue.p90
            limit = max(LONG_WAIT_SECONDS, LONG_WAIT_FACTOR * (usual or 0))
            queues.append(PoolQueue(pool, len(waits), sum(wait > limit for wait in waits), limit, usual))
    return queues
