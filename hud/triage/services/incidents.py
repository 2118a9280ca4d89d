"""Groups the failures of changed problems again, and gives each group the id of the incident that it continues."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import partial

from django.db import transaction
from django.db.models import Q

from hud.ci.models import Job
from hud.ci.queries.gpu_hours import gpu_hours_by_job
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.incidents import (
    IncidentDraft,
    IncidentKind,
    ProblemKey,
    member_jobs,
    member_tests,
    most_common_signature,
)
from hud.triage.analysis.thresholds import RULES_VERSION
from hud.triage.analysis.verdict_types import Cause
from hud.triage.models import Change, FailureVerdict, Incident, IncidentJob
from hud.triage.queries.job_facts import JobFactsCache
from hud.triage.services.changes import add_changes, delete_changes
from hud.triage.services.incident_drafts import draft_incidents
from hud.triage.services.incident_failures import IncidentScope, read_incident_scope
from ingest.records.results import split_test_id

PROBLEMS_PER_BATCH = 200
Members = dict[int, bool]
"""Whether an incident failed each of its jobs, by the job's id."""
Drafts = Sequence[tuple[ProblemKey, IncidentDraft]]


def update_incidents(jobs: JobFactsCache, times: Mapping[str, Sequence[datetime]], newest: datetime) -> None:
    """Regroup some problems' failures, and create, update or withdraw their incidents."""
    regroup_problems(jobs, times, newest)
    withdraw_left_overs(jobs.repository)


def regroup_problems(jobs: JobFactsCache, times: Mapping[str, Sequence[datetime]], newest: datetime) -> None:
    """Regroup some problems' failures, create or update their incidents, and mark those that are left over.

    `times` are, by problem, when something changed. `newest` is the time of the repository's newest job.
    """
    repository = jobs.repository
    for problems in batches(sorted(times), PROBLEMS_PER_BATCH):
        scope = read_incident_scope(jobs, {problem: times[problem] for problem in problems})
        drafts = list(draft_incidents(repository, scope, newest))
        job_ids = {member.job.id for _, draft in drafts for member in draft.mentions}
        members = _members(scope, job_ids)
        continued = _match(drafts, scope, members)
        hours = _gpu_hours(job_ids)
        saved = {
            draft: _save(repository, continued.get(draft), _fields(problem, draft, hours), draft, members)
            for problem, draft in drafts
        }
        _relink(scope, drafts, saved)
        left_over = set(scope.incidents) - set(saved.values())
        add_changes(repository, Change.Kind.LEFT_OVER, (incident.id for incident in left_over))


def withdraw_left_overs(repository: Repository) -> None:
    """Withdraw the incidents that are left over. A successor can be of any problem, so regroup all of those first."""
    changes = list(Change.objects.filter(repository=repository, kind=Change.Kind.LEFT_OVER))
    left_over = Incident.objects.in_bulk({int(change.key) for change in changes})
    for _, incident in sorted(left_over.items()):
        if not incident.withdrawn:
            counts = _successor_counts(incident)
            successors = Incident.objects.filter(withdrawn=False).in_bulk(counts.keys() - left_over.keys())
            _withdraw(incident, {successor: counts[successor.id] for successor in successors.values()})
    delete_changes(changes)


def _successor_counts(incident: Incident) -> Counter[int]:
    """Return, by id, how many of an incident's failures or whole jobs each incident has now."""
    job_ids = incident.members.values("job_id")
    tests = {None, *incident.tests}
    linked = FailureVerdict.objects.filter(failure__job__in=job_ids, incident__isnull=False)
    counts = Counter(key for key, test in linked.values_list("incident_id", "failure__test") if test in tests)
    of_machines = Q(incident__kind=IncidentKind.HOST) | Q(incident__problem__startswith=f"{Cause.POOL}:")
    counts.update(IncidentJob.objects.filter(of_machines, job__in=job_ids).values_list("incident_id", flat=True))
    return counts


def _members(scope: IncidentScope, job_ids: Collection[int]) -> dict[int, Members]:
    """Return the jobs, by incident id, of the incidents in scope and of withdrawn ones that had these jobs."""
    ids = {incident.id for incident in scope.incidents}
    for batch in batches(job_ids):
        ids.update(
            IncidentJob.objects.filter(job_id__in=batch, incident__withdrawn=True).values_list("incident_id", flat=True)
        )
    rows = IncidentJob.objects.filter(incident_id__in=ids).values_list("incident_id", "job_id", "failed_job")
    members: dict[int, Members] = {}
    for incident_id, job_id, failed_job in rows:
        members.setdefault(incident_id, {})[job_id] = failed_job
    return members


def _match(drafts: Drafts, scope: IncidentScope, members: Mapping[int, Members]) -> dict[IncidentDraft, Incident]:
    """Pair drafts with the stored incidents that they continue, by shared jobs and tests.

    Incidents of the same problem come first, but new log rules can change a signature, so others may match too.
    """
    unmatched = {incident.id: incident for incident in scope.incidents}
    unmatched |= Incident.objects.filter(withdrawn=True).in_bulk(members.keys() - unmatched.keys())
    of_job: dict[int, list[int]] = {}
    for incident_id, job_ids in members.items():
        for job_id in job_ids:
            of_job.setdefault(job_id, []).append(incident_id)
    matched: dict[IncidentDraft, Incident] = {}
    for same_problem in (True, False):
        for problem, draft in drafts:
            sharing = {
                incident_id
                for member in draft.mentions
                for incident_id in of_job.get(member.job.id, ())
                if incident_id in unmatched
            }
            fitting = [
                unmatched[incident_id]
                for incident_id in sharing
                if _fits(unmatched[incident_id], problem, draft, same_problem)
            ]
            if fitting and draft not in matched:
                best = min(fitting, key=partial(_preference, most_common_signature(draft.mentions)))
                matched[draft] = unmatched.pop(best.id)
    return matched


def _preference(signature: str, incident: Incident) -> tuple[bool, bool, bool, bool, int]:
    """Prefer incidents that are current, unmerged, worked on by people, of the same error, and older."""
    untouched = not (incident.assignee or incident.link)
    other_error = incident.signature != signature
    # Incidents without tests have only their errors to tell them apart.
    if not incident.tests:
        return incident.withdrawn, other_error, bool(incident.merged_into_id), untouched, incident.id
    return incident.withdrawn, bool(incident.merged_into_id), untouched, other_error, incident.id


def _fits(incident: Incident, problem: ProblemKey, draft: IncidentDraft, same_problem: bool) -> bool:
    """Return whether a draft can continue an incident: same kind and, where tests matter, a test in common."""
    if incident.kind != (draft.kind or problem.kind) or (same_problem and incident.problem != str(problem)):
        return False
    if problem.kind in (IncidentKind.HOST, IncidentKind.INFRA):
        return True
    tests = {*member_tests(draft.mentions), *(member.test for member in draft.mentions)}
    return not tests.isdisjoint(incident.tests or [None])


def _gpu_hours(job_ids: Collection[int]) -> dict[int, float]:
    """Return the GPU-hours of those of the jobs that failed, by id."""
    return {
        key: hours
        for batch in batches(job_ids)
        for key, hours in gpu_hours_by_job(Job.objects.filter(id__in=batch, failed=True)).items()
    }


def _fields(problem: ProblemKey, draft: IncidentDraft, hours: Mapping[int, float]) -> dict[str, object]:
    """Return the `Incident` fields that a draft determines."""
    members = draft.mentions
    jobs = member_jobs(draft.mentions)
    failed = sorted(_failed_job_ids(draft))
    tests = member_tests(members)
    test_file = None
    if tests == [problem.subject]:
        test_file, _ = split_test_id(problem.subject)
    hosts = {problem.subject} if problem.kind == IncidentKind.HOST else {job.host for job in jobs if job.host}
    return {
        "problem": str(problem),
        "problem_from": min(member.at for member in members),
        "problem_until": max(member.at for member in members),
        "kind": draft.kind or problem.kind,
        "title": draft.title,
        "reason": draft.reason,
        "first_seen": jobs[0].at,
        "last_seen": jobs[-1].at,
        "resolved_at": draft.ending.at,
        "resolution": draft.ending.text,
        "withdrawn": False,
        "superseded_by_id": None,
        "rules_version": RULES_VERSION,
        "signature": most_common_signature(members),
        "tests": tests,
        "test_file": test_file,
        "hosts": sorted(hosts),
        "pools": sorted({job.pool for job in jobs if job.pool}),
        "gpus": sorted({job.gpu for job in jobs if job.gpu}),
        "pulls": sorted({member.job.pull for member in members if member.job.pull and member.failed_job}),
        "job_count": len(jobs),
        "failed_job_count": len(failed),
        "gpu_hours": round(sum(hours.get(job_id, 0) for job_id in failed), 3),
        **draft.details,
    }


def _failed_job_ids(draft: IncidentDraft) -> set[int]:
    return {member.job.id for member in draft.mentions if member.failed_job and member.job.failed}


def _save(
    repository: Repository,
    incident: Incident | None,
    fields: Mapping[str, object],
    draft: IncidentDraft,
    members: Mapping[int, Members],
) -> Incident:
    """Create an incident, or update the fields and jobs that differ."""
    if incident:
        fields = {**fields, **incident.bisected_fields}
    failed = _failed_job_ids(draft)
    jobs = {member.job.id: member.job.id in failed for member in draft.mentions}
    before = members.get(incident.id, {}) if incident else {}
    changed = {name: value for name, value in fields.items() if not incident or getattr(incident, name) != value}
    if incident and not changed and jobs == before:
        return incident
    with transaction.atomic():
        if incident and changed:
            # Only these fields, since someone may be assigning it at this moment.
            stored = Incident.objects.filter(pk=incident.pk, withdrawn=incident.withdrawn)
            if not stored.update(**changed):
                # Another worker has just revived it for another problem.
                incident = None
                before = {}
        incident = incident or Incident.objects.create(repository=repository, **fields)
        for batch in batches(job_id for job_id, _ in before.items() - jobs.items()):
            incident.members.filter(job_id__in=batch).delete()
        IncidentJob.objects.bulk_create(
            IncidentJob(incident=incident, job_id=job_id, failed_job=failed_job)
            for job_id, failed_job in sorted(jobs.items() - before.items())
        )
    return incident


def _relink(scope: IncidentScope, drafts: Drafts, saved: Mapping[IncidentDraft, Incident]) -> None:
    """Point each failure's verdict at its incident, or at none.

    The updates are conditional, since another worker may have moved a failure to another problem meanwhile.
    """
    linked = FailureVerdict.objects.filter(incident__in=scope.incidents).exclude(problem__in=scope.complete)
    current = scope.links | dict(linked.values_list("failure_id", "incident_id"))
    for problem, draft in drafts:
        incident_id = saved[draft].id
        failure_ids = {member.failure_id for member in draft.mentions if member.failure_id}
        failure_ids.update(*(member.equal_failure_ids for member in draft.mentions))
        for batch in batches(key for key in sorted(failure_ids) if current.pop(key, None) != incident_id):
            FailureVerdict.objects.filter(failure_id__in=batch, problem=str(problem)).update(incident_id=incident_id)
    left_over = {key: old_id for key, old_id in current.items() if old_id}
    for old_id, unlinked in group_by(left_over, left_over.__getitem__).items():
        for batch in batches(unlinked):
            FailureVerdict.objects.filter(failure_id__in=batch, incident_id=old_id).update(incident_id=None)


@transaction.atomic
def _withdraw(incident: Incident, successors: Mapping[Incident, int]) -> None:
    """Withdraw an incident that no draft continues. `successors` have these numbers of its failures now.

    The one with the most inherits its assignee, its link and the incidents that people merged into it.
    """
    successor = min(
        successors, key=lambda other: (other.kind != incident.kind, -successors[other], other.id), default=None
    )
    incident.refresh_from_db(fields=["assignee", "link"])
    resolution = (
        f"The failures are now part of incident {successor.id}."
        if successor
        else "Later evidence showed another cause."
    )
    Incident.objects.filter(pk=incident.pk).update(withdrawn=True, superseded_by=successor, resolution=resolution)
    if not successor:
        incident.merged.update(merged_into=None)
    else:
        # The successor may itself be among those merged into it.
        incident.merged.filter(pk=successor.pk).update(merged_into=None)
        successor.refresh_from_db(fields=["merged_into"])
        incident.merged.update(merged_into_id=successor.merged_into_id or successor.pk)
        Incident.objects.filter(superseded_by=incident).update(superseded_by=successor)
        for name in ("assignee", "link"):
            Incident.objects.filter(pk=successor.pk, **{name: ""}).update(**{name: getattr(incident, name)})
