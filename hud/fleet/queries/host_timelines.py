"""Reads what each host ran, and when."""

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
    """The interval in which a job was on its runner."""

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
    """Return the intervals of up to `most` jobs that reached a runner, newest first."""
    names_by_uuid = {uuid: host.name for host in hosts if host.name in host.gpu_uuids for uuid in host.gpu_uuids}
    jobs = overlapping_jobs(selection).filter(where).order_by("-created_at", "-id")
    job_columns = ("id", "host", "gpu_uuids", "run__workflow", "name", "started_at", "completed_at")
    rows: Any = jobs.values_list(*job_columns, "status", "conclusion", "failed")[:most]
    intervals = []
    for job_id, host, uuids, workflow, name, started_at, completed_at, status, conclusion, failed in rows:
        machine = host or None
        if not machine and uuids:
            machine = names_by_uuid.get(min(uuids))
        state = job_state(status, conclusion, failed)
        intervals.append(Stint(job_id, machine, workflow, name, state, started_at, completed_at))
    return intervals
