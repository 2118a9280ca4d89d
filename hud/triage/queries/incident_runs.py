"""The runs that an incident spared, which show on its timeline when it began and whether it is over."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Min, Q

from hud.ci.models import Job, Report, conditions
from hud.triage.queries.incidents import IncidentSummary
from hud.triage.queries.matrix import MAX_TESTS
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_runs import ResultReader
from ingest.records.results import Outcome

MAX_RUNS = 250
MAX_JOBS = 1200
MIN_MARGIN = timedelta(hours=12)
RESULTS = {Outcome.SKIPPED: "test skipped", Outcome.DISABLED: "test skipped", Outcome.PASSED: "test passed"}


class SparedRun(NamedTuple):
    """A lane's run without the incident's error, and one of its jobs."""

    lane_id: int
    sha: str
    at: datetime
    job_id: int
    result: str
    """What the incident's tests did, whatever became of their jobs. Without a result of theirs, what the jobs did."""


def spared_runs(summary: IncidentSummary, hit: Sequence[Job], last_good_at: datetime | None) -> list[SparedRun]:
    """Return the newest other runs of the lanes that it hit, from before its first job until after its last.

    They are those on its host if it is a host's, and otherwise those of its branch.
    """
    incident = summary.incident
    first = min(job.created_at for job in hit)
    last = max(job.created_at for job in hit)
    margin = max((last - first) / 4, MIN_MARGIN)
    # Of a long incident only the newest jobs are given, and an older run may have been hit too.
    is_whole = first <= summary.first_seen + MIN_MARGIN
    since = min(first, last_good_at or first) - margin if is_whole else first
    until = max(last, incident.resolved_at or last) + margin
    lane_ids = {job.lane_id for job in hit}
    jobs = Job.objects.filter(repository=incident.repository, lane__in=lane_ids, created_at__gte=since)
    if summary.state != "open":
        jobs = jobs.filter(created_at__lte=until)
    if incident.kind == "host":
        jobs = jobs.filter(host__in=summary.hosts)
    else:
        jobs = jobs.on_any_branch().filter(branch=incident.branch or incident.repository.default_branch)
    # A lane can have tens of thousands of jobs in a long incident, so only the newest runs are summed.
    newest_runs = jobs.order_by("-created_at").values("run_id")[:MAX_JOBS]
    runs = (
        jobs.filter(run_id__in=newest_runs)
        .not_skipped()
        .values_list("lane_id", "sha", "run_id")
        .annotate(
            at=Min("created_at"),
            first_job=Min("id"),
            failed_job=Min("id", filter=Q(failed=True)),
            undecided=Count("id", filter=~conditions.passed_or_failed()),
        )
        .filter(undecided=0)
        .order_by("-at")
    )
    hit_runs = {(job.lane_id, job.run_id) for job in hit}
    spared = {
        (lane, run): SparedRun(lane, sha, at, failed_job or first_job, "other failure" if failed_job else "job passed")
        for lane, sha, run, at, first_job, failed_job, _ in runs[:MAX_RUNS]
        if (lane, run) not in hit_runs
    }
    # Sorted, so that the worst outcome of a run stands.
    for outcome, job_id, key in sorted(_test_outcomes(summary, spared)):
        spared[key] = spared[key]._replace(job_id=job_id, result=RESULTS.get(Outcome(outcome), "other failure"))
    return list(spared.values())


def _test_outcomes(
    summary: IncidentSummary, runs: Collection[tuple[int, int]]
) -> Iterator[tuple[int, int, tuple[int, int]]]:
    """Yield each `Outcome` of the incident's first tests in these lanes' runs, with its job, lane and run."""
    repository = summary.incident.repository
    tests = stored_tests(repository, summary.owned_tests[:MAX_TESTS]) if runs else {}
    if not tests:
        return
    reports = Report.objects.filter(run__in={run for _, run in runs}, job__lane__in={lane for lane, _ in runs})
    rows = reports.values_list("id", "job_id", "job__created_at", "job__lane_id", "run_id")
    jobs = {job: (report, at, (lane, run)) for report, job, at, lane, run in rows if (lane, run) in runs}
    if jobs:
        report_ids, times, _ = zip(*jobs.values(), strict=True)
        reader = ResultReader(repository, min(times), max(times), Q(report__in=report_ids))
        yield from ((outcome, job, jobs[job][2]) for _, job, outcome in reader.outcomes(tests))
