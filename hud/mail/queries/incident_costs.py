"""What each incident cost within a selection of jobs."""

from dataclasses import dataclass

from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import FailureVerdict, IncidentJob
from hud.triage.queries.job_facts import gpu_hours


@dataclass(frozen=True, order=True)
class IncidentCost:
    gpu_hours: float = 0
    failed_jobs: int = 0
    pulls: int = 0


def incident_costs(selection: Selection) -> dict[int, IncidentCost]:
    """By the incident that pages show: one that was merged counts for the one it went into."""
    failed = selection.jobs().filter(failed=True)
    held = failed.values_list("id", "pull", "duration_seconds", "gpu", "gpu_count")
    facts = {key: (pull, gpu_hours(seconds, gpu, count)) for key, pull, seconds, gpu, count in held}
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
    costs = {}
    for key, own in group_by(rows, lambda row: row[1] or row[0]).items():
        jobs = [facts[job] for job in sorted({row[2] for row in own} & facts.keys())]
        pulls = {pull for pull, _ in jobs if pull}
        costs[key] = IncidentCost(sum(hours for _, hours in jobs), len(jobs), len(pulls))
    return costs
