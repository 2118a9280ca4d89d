"""What each incident cost within a selection of jobs."""

from collections import defaultdict
from dataclasses import dataclass

from hud.ci.queries.selections import Selection
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import FailureVerdict, IncidentJob
from hud.triage.queries.job_facts import gpu_hours


@dataclass(frozen=True, order=True)
class IncidentCost:
    """The failed jobs of one incident, their GPU-hours, and the number of pull requests that they held up."""

    gpu_hours: float = 0
    failed_jobs: int = 0
    pulls: int = 0


def incident_costs(selection: Selection) -> dict[int, IncidentCost]:
    """Return each incident's cost, by its id. An incident that was merged counts for the one it went into."""
    failed = selection.jobs().filter(failed=True)
    job_rows = failed.values_list("id", "pull", "duration_seconds", "gpu", "gpu_count", named=True)
    failed_jobs = {job.id: job for job in job_rows}
    members = IncidentJob.objects.filter(job__in=failed, incident__withdrawn=False)
    # A flake that a retry saved is a member too, although something else failed its job.
    flakes = FailureVerdict.objects.filter(
        failure__job__in=failed, failure__recovered=False, incident__kind=IncidentKind.FLAKY
    )
    names = "incident_id", "incident__merged_into_id"
    rows = [
        *members.exclude(incident__kind=IncidentKind.FLAKY).values_list(*names, "job_id"),
        *flakes.values_list(*names, "failure__job_id"),
    ]
    job_ids_by_incident: defaultdict[int, set[int]] = defaultdict(set)
    for incident_id, merged_into_id, job_id in rows:
        job_ids_by_incident[merged_into_id or incident_id].add(job_id)
    costs = {}
    for incident_id, job_ids in job_ids_by_incident.items():
        jobs = [failed_jobs[job_id] for job_id in sorted(job_ids & failed_jobs.keys())]
        hours = sum(gpu_hours(job.duration_seconds, job.gpu, job.gpu_count) for job in jobs)
        pulls = {job.pull for job in jobs if job.pull}
        costs[incident_id] = IncidentCost(hours, len(jobs), len(pulls))
    return costs
