"""The runs that an incident spared, which show on its timeline when it began and whether it is over."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Max, Min, Q

from hud.ci.models import Job, conditions
from hud.triage.queries.incidents import IncidentSummary
from hud.triage.queries.matrix import JobResult
from ingest.records.results import Outcome

MAX_RUNS = 250
MAX_JOBS = 1200
MIN_MARGIN = timedelta(hours=12)
RESULTS = {Outcome.SKIPPED: "test skipped", Outcome.DISABLED: "test skipped", Outcome.PASSED: "test passed"}


class SparedRun(NamedTuple):
    """A lane's run without the incident's error, and one of its jobs."""

    lane_id: int
    run_id: int
    sha: str
    at: datetime
    last_at: datetime
    """When its last job was created."""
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
            last_at=Max("created_at"),
            first_job=Min("id"),
            failed_job=Min("id", filter=Q(failed=True)),
            undecided=Count("id", filter=~conditions.passed_or_failed()),
        )
        .filter(undecided=0)
        .order_by("-at")
    )
    hit_runs = {(job.lane_id, job.run_id) for job in hit}
    return [
        SparedRun(lane, run, sha, at, last_at, failed_job or first_job, "other failure" if failed_job else "job passed")
        for lane, sha, run, at, last_at, first_job, failed_job, _ in runs[:MAX_RUNS]
        if (lane, run) not in hit_runs
    ]


def with_test_results(spared: Sequence[SparedRun], results: Iterable[JobResult]) -> list[SparedRun]:
    """Return the runs, each with the worst result that the incident's tests had in it, if they had any."""
    runs = {(run.lane_id, run.run_id): run for run in spared}
    for result in sorted(results, key=lambda result: (result.outcome, result.job_id)):
        key = result.lane_id, result.run_id
        if key in runs:
            label = RESULTS.get(Outcome(result.outcome), "other failure")
            runs[key] = runs[key]._replace(job_id=result.job_id, result=label)
    return list(runs.values())
