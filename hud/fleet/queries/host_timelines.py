"""What each host ran, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q

from hud.ci.models.jobs import JobState, job_state
from hud.ci.queries.selections import Selection
from hud.fleet.queries.pool_days import overlapping_jobs
from hud.triage.queries.hosts import HostSummary

MAX_JOB_INTERVALS = 600
ALL_HOSTS = Q()


@dataclass(frozen=True)
class Stint:
    job: int
    host: str | None
    workflow: str
    name: str
    state: JobState
    started_at: datetime
    completed_at: datetime | None


def job_intervals(
    selection: Selection, hosts: Sequence[HostSummary], where: Q = ALL_HOSTS, most: int = MAX_JOB_INTERVALS
) -> list[Stint]:
    """The newest jobs that reached a runner, newest first."""
    names = {uuid: host.name for host in hosts if host.name in host.gpu_uuids for uuid in host.gpu_uuids}
    jobs = overlapping_jobs(selection).filter(where).order_by("-created_at", "-id")
    place = "id", "host", "gpu_uuids", "run__from_fork", "run__workflow", "name"
    rows: Any = jobs.values_list(*place, "started_at", "completed_at", "status", "conclusion", "failed")[:most]
    return [
        Stint(
            key,
            host or (names.get(min(uuids)) if uuids and not from_fork else None),
            workflow,
            name,
            job_state(*progress),
            started_at,
            completed_at,
        )
        for key, host, uuids, from_fork, workflow, name, started_at, completed_at, *progress in rows
    ]
