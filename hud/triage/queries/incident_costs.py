"""What each incident cost within a selection of jobs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from hud.ci.queries.gpu_hours import gpu_seconds
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.triage.models import Incident, IncidentJob


@dataclass(frozen=True, order=True)
class IncidentCost:
    """The failed jobs of one incident, their GPU-hours, and the number of pull requests that they held up."""

    gpu_hours: float = 0
    failed_jobs: int = 0
    pulls: int = 0


class _FailedJob(NamedTuple):
    """A job that an incident failed, itself or through one that was merged into it."""

    incident: int
    job: int
    pull: int | None
    gpu_seconds: int | None


def incident_costs(selection: Selection, incident_ids: Collection[int] | None = None) -> dict[int, IncidentCost]:
    """Return the cost of these incidents, or of all, by id. One that was merged counts for the one it went into."""
    if incident_ids is not None and not incident_ids:
        return {}
    chosen = Q() if incident_ids is None else Q(id__in=incident_ids) | Q(merged_into__in=incident_ids)
    stored = Incident.objects.filter(chosen, repository=selection.repository)
    by_incident = group_by(_jobs_failed_by(stored, selection), lambda row: row.incident)
    costs = {}
    for incident_id, rows in by_incident.items():
        seconds = {row.job: row.gpu_seconds or 0 for row in rows}
        pulls = {row.pull for row in rows if row.pull}
        costs[incident_id] = IncidentCost(sum(seconds.values()) / 3600, len(seconds), len(pulls))
    return costs


def shared_cost(parts: Collection[Incident]) -> IncidentCost:
    """Return the jobs and GPU-hours that adding up these incidents would count too often, since several share a job."""
    by_job = group_by(_jobs_failed_by(Incident.objects.filter(id__in=[part.pk for part in parts])), lambda row: row.job)
    extra = [row for rows in by_job.values() for row in rows[1:]]
    return IncidentCost(sum(row.gpu_seconds or 0 for row in extra) / 3600, len(extra))


def _jobs_failed_by(incidents: QuerySet[Incident], selection: Selection | None = None) -> list[_FailedJob]:
    """Return the jobs, of the selection if one is given, that each of these incidents failed."""
    members = IncidentJob.objects.filter(incident__in=incidents.filter(withdrawn=False), failed_job=True)
    if selection:
        # Failed jobs have an index of their own.
        members = members.filter(selection.condition("job__"), job__repository=selection.repository, job__failed=True)
    leader = Coalesce("incident__merged_into_id", "incident_id")
    return list(map(_FailedJob._make, members.values_list(leader, "job_id", "job__pull", gpu_seconds("job__"))))
