"""What each incident cost within a selection of jobs."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from hud.ci.models import Job
from hud.ci.queries.gpu_hours import gpu_hours_by_job, gpu_seconds
from hud.ci.queries.selections import Selection
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import FailureVerdict, Incident, IncidentJob


@dataclass(frozen=True, order=True)
class IncidentCost:
    """The failed jobs of one incident, their GPU-hours, and the number of pull requests that they held up."""

    gpu_hours: float = 0
    failed_jobs: int = 0
    pulls: int = 0


def incident_costs(selection: Selection, incident_ids: Collection[int] | None = None) -> dict[int, IncidentCost]:
    """Return the cost of these incidents, or of all, by id. One that was merged counts for the one it went into."""
    failed = selection.jobs().filter(failed=True)
    chosen = Q()
    if incident_ids is not None:
        parts = Incident.objects.filter(Q(id__in=incident_ids) | Q(merged_into__in=incident_ids))
        chosen = Q(incident__in=list(parts.values_list("id", flat=True)))
        failed = failed.filter(id__in=IncidentJob.objects.filter(chosen).values("job"))
    job_rows = failed.annotate(gpu_seconds=gpu_seconds()).values_list("id", "pull", "gpu_seconds", named=True)
    failed_jobs = {job.id: job for job in job_rows}
    job_ids_by_incident: defaultdict[int, set[int]] = defaultdict(set)
    for incident_id, merged_into_id, job_id in _jobs_failed_by(chosen, failed):
        job_ids_by_incident[merged_into_id or incident_id].add(job_id)
    costs = {}
    for incident_id, job_ids in job_ids_by_incident.items():
        jobs = [failed_jobs[job_id] for job_id in sorted(job_ids & failed_jobs.keys())]
        hours = sum(job.gpu_seconds or 0 for job in jobs) / 3600
        pulls = {job.pull for job in jobs if job.pull}
        costs[incident_id] = IncidentCost(hours, len(jobs), len(pulls))
    return costs


def shared_cost(parts: Collection[Incident]) -> IncidentCost:
    """Return the jobs and GPU-hours that adding up these incidents would count too often, since several share a job."""
    chosen = Q(incident__in=parts)
    failed = Job.objects.filter(failed=True, id__in=IncidentJob.objects.filter(chosen).values("job"))
    times = Counter(job_id for _, _, job_id in _jobs_failed_by(chosen, failed))
    extra = {job_id: count - 1 for job_id, count in times.items() if count > 1}
    hours = gpu_hours_by_job(failed) if extra else {}
    return IncidentCost(sum(hours.get(job_id, 0) * count for job_id, count in extra.items()), sum(extra.values()))


def _jobs_failed_by(incidents: Q, failed: QuerySet[Job]) -> set[tuple[int, int | None, int]]:
    """Return an incident's id, that of its leader and a job's id, for each of these jobs that an incident failed."""
    members = IncidentJob.objects.filter(incidents, job__in=failed, incident__withdrawn=False)
    # A flake that a retry saved is a member too, although something else failed its job.
    flakes = FailureVerdict.objects.filter(
        incidents, failure__job__in=failed, failure__recovered=False, incident__kind=IncidentKind.FLAKY
    )
    names = "incident_id", "incident__merged_into_id"
    return {
        *members.exclude(incident__kind=IncidentKind.FLAKY).values_list(*names, "job_id"),
        *flakes.values_list(*names, "failure__job_id"),
    }
