"""Reviews hosts and pools. Each week's jobs are judged together with those of the weeks on either side."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from hud.ci.models import Failure, Job, JobQuerySet
from hud.core.analysis.weeks import WEEK
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.services.garbage_collection import fewer_collections
from hud.core.services.rollups import day_of, mark_stale
from hud.triage.analysis.facts import FailureFacts, JobFacts, MachineFault, TimeSpan, start_of_day
from hud.triage.analysis.fleet import FleetFinding
from hud.triage.analysis.hosts import review_fleet
from hud.triage.analysis.incidents import ProblemKey
from hud.triage.analysis.thresholds import RULES_VERSION
from hud.triage.models import Change, MachineFinding
from hud.triage.queries.duplicates import without_duplicates
from hud.triage.queries.job_facts import (
    HISTORY_COLUMNS,
    add_pull_facts,
    failure_fact_rows,
    newest_finished_time,
    read_job_facts,
)
from hud.triage.services.changes import request_triage
from hud.triage.services.pacing import request_incidents, round_step

BlamedFailure = tuple[int, str | None, str]
"""A job id, test and digest."""
COMPARED_FIELDS = ("is_pool", "name", "reason", "job_ids", "blamed", "rules_version")
BUSY_WEEK_JOBS = 5000
JOBS_PER_CHANGE = 100
"""A week with at least `BUSY_WEEK_JOBS` jobs, and this many for each changed job, can wait for its review."""
BUSY_WEEK_WAIT = timedelta(minutes=10)


def start_of_week(moment: datetime) -> datetime:
    """Return midnight UTC on the Monday of the given time's week."""
    day = start_of_day(moment)
    return day - timedelta(days=day.weekday())


def read_machine_faults(repository: Repository, span: TimeSpan) -> dict[BlamedFailure, MachineFault]:
    """Return the machine fault that each failure is blamed on, for the weeks that overlap the period."""
    weeks = start_of_week(span.since).date(), span.until.date()
    return _faults(MachineFinding.objects.filter(repository=repository, week__range=weeks))


def _faults(findings: Iterable[MachineFinding]) -> dict[BlamedFailure, MachineFault]:
    """Index the findings by the failures that are blamed on them."""
    return {
        (job, test, digest): MachineFault(finding.name, finding.is_pool, finding.reason)
        for finding in findings
        for job, test, digest in finding.blamed
    }


def with_usual_errors(repository: Repository) -> Q:
    """Match the jobs that have an error which the newest two weeks' findings blame on their host or pool."""
    since = start_of_week(newest_finished_time(repository) or repository.since) - WEEK
    recent = MachineFinding.objects.filter(repository=repository, week__gte=since.date()).exclude(blamed=[])
    jobs = Q(pk__in=[])
    for name, is_pool, blamed in recent.values_list("name", "is_pool", "blamed"):
        on_machine = Q(pool=name) if is_pool else Q(host=name) | Q(gpu_uuids__icontains=f'"{name}"')
        usual = Failure.objects.filter(job=OuterRef("pk"), digest__in={digest for _, _, digest in blamed})
        jobs |= on_machine & Q(Exists(usual))
    return jobs


def mark_weeks_stale(repository: Repository, changed: Collection[JobFacts]) -> None:
    """Queue a review of each week that the changed jobs are evidence for.

    A busy week that is only next to theirs waits for more changes, since a few jobs hardly alter its findings.
    """
    own_weeks = {start_of_week(job.at) for job in changed}
    busy = max(BUSY_WEEK_JOBS, JOBS_PER_CHANGE * len(changed))
    queued = Work.objects.filter(repository=repository, kind=WorkKind.HOSTS)
    for week in sorted(_weeks_around(changed)):
        jobs = _jobs_of_week(repository, week).order_by()
        if week not in own_weeks and jobs[:busy].count() == busy:
            # Not later than it was due, or a steady stream of jobs would put it off for ever.
            due_at = queued.filter(key=str(week.date())).values_list("due_at", flat=True).first()
            mark_stale(repository, WorkKind.HOSTS, [week.date()], due_at - timezone.now() if due_at else BUSY_WEEK_WAIT)
        elif jobs.exists():
            mark_stale(repository, WorkKind.HOSTS, [week.date()])


def _jobs_of_week(repository: Repository, week: datetime) -> JobQuerySet:
    return Job.objects.filter(repository=repository, created_at__gte=week, created_at__lt=week + WEEK)


@fewer_collections()
def review_week(work: Work) -> None:
    """Review hosts and pools in the week whose Monday is the work item's key."""
    with round_step(work):
        _review(work.repository, day_of(work))
        request_incidents(work.repository)


def update_fleet(repository: Repository, changed: Collection[JobFacts]) -> list[Change]:
    """Do at once what `mark_weeks_stale` queues. Return the `Change` rows of the jobs that are blamed differently."""
    return [change for week in sorted(_weeks_around(changed)) for change in _review(repository, week)]


def _weeks_around(changed: Collection[JobFacts]) -> set[datetime]:
    """Return the starts of the jobs' weeks, and of those next to them."""
    weeks = {start_of_week(job.at) for job in changed if (job.passed or job.failed) and (job.machine or job.pool)}
    return {week + WEEK * step for week in weeks for step in (-1, 0, 1)}


def _review(repository: Repository, week: datetime) -> list[Change]:
    """Store a week's findings, and return the `Change` rows stored for the jobs that are blamed differently."""
    failures = Failure.objects.filter(repository=repository)
    findings = []
    has_failed_jobs = _jobs_of_week(repository, week).filter(failed=True).exists()
    if has_failed_jobs or failures.filter(happened_at__gte=week, happened_at__lt=week + WEEK).exists():
        findings = review_fleet(*_read_period(repository, TimeSpan(week - WEEK, week + 2 * WEEK)))
    return _save(repository, week, findings)


def _read_period(repository: Repository, period: TimeSpan) -> tuple[list[JobFacts], list[FailureFacts]]:
    """Read a period's passed and failed jobs, and their failures. One test stands for many that failed alike."""
    jobs = Job.objects.filter(repository=repository, created_at__gte=period.since, created_at__lt=period.until)
    facts = {job.id: job for job in read_job_facts(jobs.passed_or_failed())}
    stored = Failure.objects.filter(repository=repository, happened_at__gte=period.since, happened_at__lt=period.until)
    selections, duplicates = without_duplicates(stored, "test", HISTORY_COLUMNS)
    failures = [
        FailureFacts(failure_id, facts[job], *rest)
        for selection in selections
        for failure_id, job, *rest in failure_fact_rows(selection)
        if job in facts
    ]
    for failure in failures:
        if failure.id in duplicates:
            failure.equal_tests = duplicates[failure.id].tests
    # Only failures are counted by author, and most jobs have none.
    add_pull_facts(repository, {*(job for job in facts.values() if job.failed), *(item.job for item in failures)})
    return list(facts.values()), [failure for failure in failures if not failure.test or failure.job.is_evidence]


def _save(repository: Repository, week: datetime, findings: Sequence[FleetFinding]) -> list[Change]:
    """Replace a week's findings if they differ, and mark the jobs and problems that this changes."""
    rows = [_row(repository, week, finding) for finding in findings]
    rows = [row for row in rows if row.job_ids]
    stored = MachineFinding.objects.filter(repository=repository, week=week.date())
    old = list(stored.order_by("is_pool", "name"))
    if {_content(row) for row in old} == {_content(row) for row in rows}:
        return []
    before = _faults(old)
    after = _faults(rows)
    moved = set()  # Jobs with a failure that is blamed on another machine, or on none.
    reworded = set()  # Jobs for which only the reason differs.
    for failure in {*before, *after}:
        job_id, _, _ = failure
        was = before.get(failure)
        now = after.get(failure)
        if not was or not now or (was.name, was.is_pool) != (now.name, now.is_pool):
            moved.add(job_id)
        elif was != now:
            reworded.add(job_id)
    reworded -= moved
    changes = [
        Change(repository=repository, kind=kind, key=str(job))
        for kind, jobs in ((Change.Kind.BLAME, moved), (Change.Kind.VERDICT, reworded))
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
        if changes:
            request_triage(repository)
    return changes


def _content(row: MachineFinding) -> str:
    """Return a finding's content in a form that can be compared and put in a set."""
    return repr([getattr(row, name) for name in COMPARED_FIELDS])


def _row(repository: Repository, week: datetime, finding: FleetFinding) -> MachineFinding:
    """Return the unsaved row for the part of a finding that lies in one week."""
    span = TimeSpan(week, week + WEEK)
    blamed = [
        [failure.job.id, test, failure.digest]
        for failure in finding.blamed
        if span.contains(failure.job.at)
        for test in (failure.test, *failure.equal_tests)
    ]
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
