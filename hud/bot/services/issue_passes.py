"""Whether an incident's tests have passed again on the hardware where they failed."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from hud.bot.services.issue_text import family_name
from hud.ci.models import Failure, Job, JobQuerySet, conditions
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import Drain, Incident
from hud.triage.queries.drains import burn_in_progress, ran_on
from hud.triage.queries.incidents import IncidentSummary
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_runs import ResultReader
from ingest.records.results import Outcome

MAX_TESTS = 50


@dataclass
class _Family:
    """An incident's jobs on one GPU family."""

    last_seen: datetime
    lanes: set[int] = field(default_factory=set)
    pools: set[str] = field(default_factory=set)


def hardware_without_passes(summary: IncidentSummary) -> list[str]:
    """Name the GPU families, or the host, on which an incident has had no pass since it last failed there.

    An incident is also resolved when it goes unseen for long, as when its test is skipped or its lane is removed.
    """
    names = (name for part in summary.parts for name in _without_passes(part))
    return list(dict.fromkeys(names))


def _without_passes(incident: Incident) -> list[str]:
    trusted = Job.objects.filter(repository_id=incident.repository_id).not_from_fork()
    members = Job.objects.filter(memberships__incident=incident)
    if incident.kind == IncidentKind.HOST:
        return [host for host in incident.hosts if not _host_has_passed(incident, host)]
    if incident.kind == IncidentKind.REGRESSION:
        on_branch = conditions.on_trunk() & Q(branch=incident.branch)
        trusted = trusted.filter(on_branch)
        members = members.filter(on_branch)
    families: dict[str | None, _Family] = {}
    for gpu, lane, pool, at in members.order_by("-created_at").values_list("gpu", "lane_id", "pool", "created_at"):
        family = families.setdefault(gpu, _Family(at))
        family.lanes.add(lane)
        family.pools.update(filter(None, [pool]))
    waiting = []
    for gpu, family in families.items():
        later = trusted.filter(gpu=gpu, created_at__gt=family.last_seen)
        if incident.kind == IncidentKind.INFRA:
            passed = later.passed().filter(Q(pool__in=family.pools) if family.pools else Q(lane__in=family.lanes))
            has_passed = passed.exists()
        else:
            failures = Failure.objects.filter(judgement__incident=incident, job__in=members.filter(gpu=gpu))
            tests = failures.exclude(test=None).order_by("test").values_list("test", flat=True).distinct()
            has_passed = _tests_have_passed(incident, list(map(str, tests[:MAX_TESTS])), later, family)
        if not has_passed:
            waiting.append(family_name(gpu))
    return sorted(waiting)


def _tests_have_passed(incident: Incident, tests: list[str], later: JobQuerySet, family: _Family) -> bool:
    """Return whether each test has passed in one of the `later` jobs. Where no report has it, a passing job will do."""
    stored = stored_tests(incident.repository, tests)
    reader = ResultReader(incident.repository, family.last_seen, timezone.now(), Q(report__job__in=later))
    passed = {test for test, result in reader.results(stored) if result.outcome == Outcome.PASSED}
    if tests and passed >= set(tests):
        return True
    passing = later.passed().filter(lane__in=family.lanes)
    # Passing jobs' reports are not read for every family. If one was, it should have shown the test.
    return passing.exists() and not (stored.keys() - passed and passing.filter(report__isnull=False).exists())


def _host_has_passed(incident: Incident, host: str) -> bool:
    """Return whether the host has passed a burn-in, or a job, since its incident was last seen."""
    drains = Drain.objects.filter(repository_id=incident.repository_id, host=host, burn_in_at__gt=incident.last_seen)
    if any(progress and progress.passed_at for progress in map(burn_in_progress, drains)):
        return True
    jobs = Job.objects.filter(ran_on(host, [host]), repository_id=incident.repository_id)
    return jobs.not_from_fork().passed().filter(created_at__gt=incident.last_seen).exists()
