"""Reviews hosts and pools. Each week's jobs are judged together with those of the weeks on either side."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q

from hud.ci.models import Failure, Job
from hud.core.analysis.weeks import WEEK
from hud.core.models import Repository
from hud.triage.analysis.facts import FailureFacts, JobFacts, MachineFault, TimeSpan, start_of_day
from hud.triage.analysis.fleet import FleetFinding
from hud.triage.analysis.hosts import review_fleet
from hud.triage.analysis.incidents import ProblemKey
from hud.triage.analysis.thresholds import RULES_VERSION, THRESHOLDS
from hud.triage.models import Change, MachineFinding
from hud.triage.queries.job_facts import failure_fact_rows, read_job_facts

BlamedFailure = tuple[int, str | None, str]
"""A job id, test and digest."""
COMPARED_FIELDS = ("is_pool", "name", "reason", "job_ids", "blamed", "rules_version")


def start_of_week(moment: datetime) -> datetime:
    day = start_of_day(moment)
    return day - timedelta(days=day.weekday())


def read_machine_faults(repository: Repository, span: TimeSpan) -> dict[BlamedFailure, MachineFault]:
    weeks = start_of_week(span.since).date(), span.until.date()
    return _faults(MachineFinding.objects.filter(repository=repository, week__range=weeks))


def _faults(findings: Iterable[MachineFinding]) -> dict[BlamedFailure, MachineFault]:
    return {
        (job, test, digest): MachineFault(finding.name, finding.is_pool, finding.reason)
        for finding in findings
        for job, test, digest in finding.blamed
    }


def update_fleet(repository: Repository, changed: Collection[JobFacts]) -> list[Change]:
    """Returns the changes that it noted for the jobs whose failures are now put down to something else."""
    own = {start_of_week(job.at) for job in changed if (job.passed or job.failed) and (job.machine or job.pool)}
    jobs: dict[datetime, tuple[list[JobFacts], list[FailureFacts]]] = {}
    changes = []
    for week in sorted({week + WEEK * step for week in own for step in (-1, 0, 1)}):
        jobs = {key: jobs[key] for key in jobs if key >= week - WEEK}
        jobs[week] = jobs.get(week) or _read_week(repository, week)
        findings = []
        if any(job.failed for job in jobs[week][0]) or jobs[week][1]:
            for key in (week - WEEK, week + WEEK):
                jobs[key] = jobs.get(key) or _read_week(repository, key)
            around = [jobs[key] for key in sorted(jobs)]
            findings = review_fleet([j for part, _ in around for j in part], [s for _, part in around for s in part])
        changes += _save(repository, week, findings)
    return changes


def _read_week(repository: Repository, week: datetime) -> tuple[list[JobFacts], list[FailureFacts]]:
    jobs = Job.objects.filter(repository=repository, created_at__gte=week, created_at__lt=week + WEEK)
    facts = {job.id: job for job in read_job_facts(jobs.filter(Q(failed=True) | Q(conclusion="success")))}
    failures = Failure.objects.filter(
        repository=repository, happened_at__gte=week, happened_at__lt=week + WEEK, position__lt=THRESHOLDS.most_failures
    )
    sightings = [
        FailureFacts(key, facts[job], *rest) for key, job, *rest in failure_fact_rows(failures) if job in facts
    ]
    return list(facts.values()), [item for item in sightings if not item.test or item.job.is_evidence]


def _save(repository: Repository, week: datetime, findings: Sequence[FleetFinding]) -> list[Change]:
    rows = [row for finding in findings if (row := _row(repository, week, finding)).job_ids]
    stored = MachineFinding.objects.filter(repository=repository, week=week.date())
    old = list(stored.order_by("is_pool", "name"))
    if {_content(row) for row in old} == {_content(row) for row in rows}:
        return []
    before = _faults(old)
    after = _faults(rows)
    moved = {key[0] for key in {*before, *after} if before.get(key, ())[:2] != after.get(key, ())[:2]}
    reworded = {key[0] for key in after if before.get(key) != after[key]} - moved
    changes = [
        Change(repository=repository, kind=kind, key=str(job))
        for kind, jobs in ((Change.Kind.JOB, moved), (Change.Kind.VERDICT, reworded))
        for job in jobs
    ]
    problems = [
        Change(repository=repository, kind=Change.Kind.PROBLEM, key=problem, at=week)
        for problem in {row.problem for row in (*old, *rows)}
    ]
    with transaction.atomic():
        stored.delete()
        MachineFinding.objects.bulk_create(rows)
        Change.objects.bulk_create([*changes, *problems])
    return changes


def _content(row: MachineFinding) -> str:
    return repr([getattr(row, name) for name in COMPARED_FIELDS])


def _row(repository: Repository, week: datetime, finding: FleetFinding) -> MachineFinding:
    span = TimeSpan(week, week + WEEK)
    blamed = [[item.job.id, item.test, item.digest] for item in finding.blamed if span.contains(item.job.at)]
    return MachineFinding(
        repository=repository,
        week=week.date(),
        is_pool=finding.is_pool,
        name=finding.name,
        problem=str(ProblemKey.of_machine(finding.name, finding.is_pool)),
        reason=finding.reason,
        job_ids=[job.id for job in finding.jobs if span.contains(job.at)],
        blamed=sorted(blamed, key=str),
        rules_version=RULES_VERSION,
    )
