"""Groups the failures of changed problems again, and gives each group the id of the incident that it continues."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from django.db import transaction

from hud.ci.models import Job
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.incidents import IncidentDraft, IncidentKind, ProblemKey, member_jobs, most_common_signature
from hud.triage.analysis.thresholds import RULES_VERSION
from hud.triage.models import FailureVerdict, Incident, IncidentJob
from hud.triage.queries.job_facts import JobFactsCache, gpu_hours
from hud.triage.services.incident_drafts import draft_incidents
from hud.triage.services.incident_failures import IncidentScope, read_incident_scope
from ingest.records.results import split_test_id

PROBLEMS_PER_BATCH = 200
Drafts = Sequence[tuple[ProblemKey, IncidentDraft]]


def update_incidents(jobs: JobFactsCache, times: Mapping[str, Sequence[datetime]], newest: datetime) -> None:
    """`times` are, by problem, those at which something changed."""
    repository = jobs.repository
    for problems in batches(sorted(times), PROBLEMS_PER_BATCH):
        scope = read_incident_scope(jobs, {problem: times[problem] for problem in problems})
        drafts = list(draft_incidents(repository, scope, newest))
        job_ids = {item.job.id for _, draft in drafts for item in draft.mentions}
        members = _members(scope, job_ids)
        continued = _match(drafts, scope, members)
        hours = _gpu_hours(job_ids)
        saved = {
            draft: _save(repository, continued.get(draft), _fields(problem, draft, hours), draft, members)
            for problem, draft in drafts
        }
        _relink(scope, saved)
        for incident in set(scope.incidents) - set(saved.values()):
            _withdraw(incident, members.get(incident.id, set()), saved)


def _members(scope: IncidentScope, job_ids: Collection[int]) -> dict[int, set[int]]:
    """The jobs of the incidents in scope, and of withdrawn ones that these jobs were in."""
    ids = {incident.id for incident in scope.incidents}
    for batch in batches(job_ids):
        ids.update(
            IncidentJob.objects.filter(job_id__in=batch, incident__withdrawn=True).values_list("incident_id", flat=True)
        )
    rows = IncidentJob.objects.filter(incident_id__in=ids).values_list("incident_id", "job_id")
    return {key: {job for _, job in pairs} for key, pairs in group_by(rows, lambda row: row[0]).items()}


def _match(drafts: Drafts, scope: IncidentScope, members: Mapping[int, set[int]]) -> dict[IncidentDraft, Incident]:
    """By shared jobs and tests. New log rules can change a signature, so the problem need not be the same."""
    free = {incident.id: incident for incident in scope.incidents}
    free |= Incident.objects.in_bulk(members.keys() - free.keys())
    of_job = group_by(((job, key) for key, jobs in members.items() for job in jobs), lambda pair: pair[0])
    matched: dict[IncidentDraft, Incident] = {}
    for same_problem in (True, False):
        for problem, draft in drafts:
            sharing = {key for item in draft.mentions for _, key in of_job.get(item.job.id, ()) if key in free}
            fitting = [free[key] for key in sharing if _fits(free[key], problem, draft, same_problem)]
            if fitting and draft not in matched:
                best = min(fitting, key=lambda item: (item.withdrawn, not (item.assignee or item.link), item.id))
                matched[draft] = free.pop(best.id)
    return matched


def _fits(incident: Incident, problem: ProblemKey, draft: IncidentDraft, same_problem: bool) -> bool:
    if incident.kind != problem.kind or (same_problem and incident.problem != str(problem)):
        return False
    if problem.kind in (IncidentKind.HOST, IncidentKind.INFRA):
        return True
    tests = {item.test for item in draft.mentions if item.test}
    return not tests.isdisjoint(incident.tests) or not (tests or incident.tests)


def _gpu_hours(job_ids: Collection[int]) -> dict[int, float]:
    return {
        key: gpu_hours(seconds, gpu, count)
        for batch in batches(job_ids)
        for key, seconds, gpu, count in Job.objects.filter(id__in=batch, failed=True).values_list(
            "id", "duration_seconds", "gpu", "gpu_count"
        )
    }


def _fields(problem: ProblemKey, draft: IncidentDraft, hours: Mapping[int, float]) -> dict[str, object]:
    mentions = draft.mentions
    jobs = member_jobs(draft.mentions)
    failed = sorted({item.job.id for item in mentions if item.failed_job and item.job.failed})
    tests = sorted({item.test for item in mentions if item.test})
    hosts = {problem.subject} if problem.kind == IncidentKind.HOST else {job.host for job in jobs if job.host}
    return {
        "problem": str(problem),
        "problem_from": min(item.at for item in mentions),
        "problem_until": max(item.at for item in mentions),
        "kind": problem.kind,
        "title": draft.title,
        "reason": draft.reason,
        "first_seen": jobs[0].at,
        "last_seen": jobs[-1].at,
        "resolved_at": draft.ending.at,
        "resolution": draft.ending.text,
        "withdrawn": False,
        "superseded_by_id": None,
        "rules_version": RULES_VERSION,
        "signature": most_common_signature(mentions),
        "tests": tests,
        "test_file": split_test_id(tests[0])[0] if tests == [problem.subject] else None,
        "hosts": sorted(hosts),
        "pools": sorted({job.pool for job in jobs if job.pool}),
        "gpus": sorted({job.gpu for job in jobs if job.gpu}),
        "pulls": sorted({item.job.pull for item in mentions if item.job.pull and item.failed_job}),
        "job_count": len(jobs),
        "failed_job_count": len(failed),
        "gpu_hours": round(sum(hours.get(key, 0) for key in failed), 3),
        **draft.details,
    }


def _save(
    repository: Repository,
    incident: Incident | None,
    fields: Mapping[str, object],
    draft: IncidentDraft,
    members: Mapping[int, set[int]],
) -> Incident:
    jobs = {item.job.id for item in draft.mentions}
    before = members.get(incident.id, set()) if incident else set()
    changed = {name: value for name, value in fields.items() if not incident or getattr(incident, name) != value}
    if incident and not changed and jobs == before:
        return incident
    with transaction.atomic():
        if incident:
            # Only these fields, since someone may be assigning it at this moment.
            Incident.objects.filter(pk=incident.pk).update(**changed)
        else:
            incident = Incident.objects.create(repository=repository, **fields)
        for batch in batches(before - jobs):
            incident.members.filter(job_id__in=batch).delete()
        IncidentJob.objects.bulk_create(IncidentJob(incident=incident, job_id=key) for key in sorted(jobs - before))
    return incident


def _relink(scope: IncidentScope, saved: Mapping[IncidentDraft, Incident]) -> None:
    linked = FailureVerdict.objects.filter(incident__in=scope.incidents).values_list("failure_id", "incident_id")
    current = scope.links | dict(linked)
    wanted = {item.failure_id: incident.id for draft, incident in saved.items() for item in draft.mentions}
    moved = group_by((key for key in current if current[key] != wanted.get(key)), wanted.get)
    for incident_id, failures in moved.items():
        for batch in batches(failures):
            FailureVerdict.objects.filter(failure_id__in=batch).update(incident_id=incident_id)


@transaction.atomic
def _withdraw(incident: Incident, jobs: Collection[int], saved: Mapping[IncidentDraft, Incident]) -> None:
    """Its successor inherits what people gave it."""
    heirs = [
        heir
        for draft, heir in saved.items()
        if any(item.job.id in jobs and (item.test in incident.tests or not item.test) for item in draft.mentions)
    ]
    heir = min(heirs, key=lambda item: (item.kind != incident.kind, item.id), default=None)
    resolution = (
        f"Its failures are now part of incident {heir.id}." if heir else "Later evidence explained it otherwise."
    )
    Incident.objects.filter(pk=incident.pk).update(withdrawn=True, superseded_by=heir, resolution=resolution)
    if heir:
        Incident.objects.filter(superseded_by=incident).update(superseded_by=heir)
        for name in ("assignee", "link"):
            Incident.objects.filter(pk=heir.pk, **{name: ""}).update(**{name: getattr(incident, name)})
