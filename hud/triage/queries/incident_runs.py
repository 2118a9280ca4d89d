"""The runs that an incident spared, which show on its timeline when it began and whether it is over."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Min, Q

from hud.ci.models import Job, conditions
from hud.triage.queries.incidents import IncidentSummary

MAX_RUNS = 250
MAX_JOBS = 1200
MIN_MARGIN = timedelta(hours=12)


class SparedRun(NamedTuple):
    """A lane's run without the incident's error, and one of its jobs."""

    lane_id: int
    sha: str
    at: datetime
    job_id: int
    passed: bool
    """Every job passed. Otherwise one failed in another way, as nearly all do in a noisy suite."""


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
    return [
        SparedRun(lane, sha, at, failed_job or first_job, passed=failed_job is None)
        for lane, sha, run, at, first_job, failed_job, _ in runs[:MAX_RUNS]
        if (lane, run) not in hit_runs
    ]
