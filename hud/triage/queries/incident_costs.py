"""What each incident cost within a selection of jobs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from hud.ci.queries.gpu_hours import gpu_seconds
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.queries.batching import batches
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import FailureVerdict, Incident, IncidentJob
from hud.triage.queries.cached_figures import CachedFigure


@dataclass(frozen=True, order=True)
class IncidentCost:
    """The failed jobs of one incident, their GPU-hours, and the number of pull requests that they held up."""

    gpu_hours: float = 0
    failed_jobs: int = 0
    pulls: int = 0


class _FailedJob(NamedTuple):
    """A job that an incident failed."""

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
    parts = list(stored.only("kind", "withdrawn", "merged_into"))
    leaders = {part.pk: part.merged_into_id or part.pk for part in parts}
    by_incident = group_by(_jobs_failed_by(parts, selection), lambda row: leaders[row.incident])
    costs = {}
    for incident_id, rows in by_incident.items():
        seconds = {row.job: row.gpu_seconds or 0 for row in rows}
        pulls = {row.pull for row in rows if row.pull}
        costs[incident_id] = IncidentCost(sum(seconds.values()) / 3600, len(seconds), len(pulls))
    return costs


def _flake_costs(selection: Selection) -> dict[int, IncidentCost]:
    """Return the cost of each flaky incident of the period that stands alone, by id."""
    flaky = Incident.objects.filter(repository=selection.repository, kind=IncidentKind.FLAKY)
    alone = flaky.filter(last_seen__gte=selection.since, merged_into=None, merged=None)
    ids = list(alone.values_list("id", flat=True))
    costs = dict.fromkeys(ids, IncidentCost())
    for batch in batches(ids):
        costs |= incident_costs(selection, batch)
    return costs


FLAKE_COSTS = CachedFigure("flake costs", _flake_costs)
"""A flake's cost takes all of the period's failures to find."""


def shared_cost(parts: Collection[Incident]) -> IncidentCost:
    """Return the jobs and GPU-hours that adding up these incidents would count too often, since several share a job."""
    by_job = group_by(_jobs_failed_by(parts), lambda row: row.job)
    extra = [row for rows in by_job.values() for row in rows[1:]]
    return IncidentCost(sum(row.gpu_seconds or 0 for row in extra) / 3600, len(extra))


def _jobs_failed_by(incidents: Collection[Incident], selection: Selection | None = None) -> set[_FailedJob]:
    """Return the jobs, of the selection if one is given, that each of these incidents failed."""
    flaky = [item.pk for item in incidents if item.kind == IncidentKind.FLAKY]
    others = [item.pk for item in incidents if item.kind != IncidentKind.FLAKY and not item.withdrawn]

    def read(rows: QuerySet[Any], job: str) -> Iterator[_FailedJob]:
        failed = rows.filter(**{f"{job}failed": True})
        if selection:
            failed = failed.filter(selection.condition(job), **{f"{job}repository": selection.repository})
        columns = "incident_id", f"{job}id", f"{job}pull", gpu_seconds(job)
        return map(_FailedJob._make, failed.values_list(*columns))

    jobs = set[_FailedJob]()
    for ids in batches(others):
        jobs.update(read(IncidentJob.objects.filter(incident__in=ids), "job__"))
    # A flake that a retry saved is a member too, although something else failed its job.
    for ids in batches(flaky):
        jobs.update(read(FailureVerdict.objects.filter(incident__in=ids, failure__recovered=False), "failure__job__"))
    return jobs
