"""Updates the incidents that gained no failure: passing jobs, and time, can resolve them."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Q

from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import DAY, JobFacts
from hud.triage.analysis.incidents import IncidentKind, flake_resolution
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause
from hud.triage.models import Change, FailureVerdict, Incident, IncidentJob
from hud.triage.services.affected import reported_files
from hud.triage.services.incident_drafts import recent_runs


def mark_touched_incidents(repository: Repository, changed: Collection[JobFacts], newest: datetime) -> None:
    """Mark for regrouping the incidents that the changed jobs belong to or may resolve, and those gone quiet."""
    since = min(job.at for job in changed)
    until = max(job.began for job in changed)
    stored = Incident.objects.filter(repository=repository, withdrawn=False)
    recovering = Q(kind__in=(IncidentKind.HOST, IncidentKind.INFRA), first_seen__lte=until)
    # No pass shows that an error which roams over tests is over.
    recovering &= ~Q(problem__startswith=f"{Cause.ROAMING}:")
    old = newest - THRESHOLDS.quiet
    quiet = Q(last_seen__lt=old) | Q(kind=IncidentKind.REGRESSION, problem_from__lt=old)
    touched = {
        *stored.filter(recovering | quiet, resolved_at=None).values_list("problem", "problem_until"),
        *stored.filter(recovering, resolved_at__gte=since).values_list("problem", "problem_from"),
    }
    for batch in batches(job.id for job in changed):
        members = IncidentJob.objects.filter(job_id__in=batch, incident__withdrawn=False)
        touched.update(members.values_list("incident__problem", "incident__problem_from"))
        touched.update(members.values_list("incident__problem", "incident__problem_until"))
    Change.objects.bulk_create(
        Change(repository=repository, kind=Change.Kind.PROBLEM, key=problem, at=at) for problem, at in touched
    )


def update_flake_resolutions(repository: Repository, changed: Collection[JobFacts], newest: datetime) -> None:
    """Resolve or reopen the incidents of the flaky tests that the changed jobs ran.

    Nearly every job runs some flaky test, so this reads only the last weeks of each, and regroups nothing.
    """
    since = min(job.at for job in changed)
    until = max(job.at for job in changed)
    period = since - THRESHOLDS.quiet - DAY, until + THRESHOLDS.look_back + DAY
    for paths in batches(sorted(reported_files(changed)), 200):
        stored = Incident.objects.filter(
            repository=repository, test_file__in=paths, last_seen__range=period, withdrawn=False
        )
        incidents = list(stored.only("tests", "problem", "last_seen", "resolved_at", "resolution"))
        if not incidents:
            continue
        recent = FailureVerdict.objects.filter(
            repository=repository,
            problem__in={incident.problem for incident in incidents},
            problem_at__gte=min(incident.last_seen for incident in incidents) - THRESHOLDS.look_back,
        )
        rows = recent.values_list("incident_id", "failure__job_id", "problem_at", "failure__job__gpu", named=True)
        flakes = group_by(rows, lambda row: row.incident_id)
        runs = recent_runs(repository, [(incident.tests[0], incident.last_seen) for incident in incidents])
        for incident in incidents:
            incident_flakes = [(at, gpu) for _, _, at, gpu in set(flakes.get(incident.id, ())) if at]
            if incident_flakes:
                resolution = flake_resolution(incident_flakes, runs.get(incident.tests[0], {}), newest)
                if resolution != (incident.resolved_at, incident.resolution):
                    Incident.objects.filter(pk=incident.pk).update(
                        resolved_at=resolution.at, resolution=resolution.text
                    )
