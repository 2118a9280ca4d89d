"""Reads the runs on an incident's branches, whether dispatched or uploaded, as the steps of its bisection."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from hud.bisection.analysis.results import Error, JobResult, Outcome, Reading, read_run
from hud.bisection.queries.regressions import Regression, host_of
from hud.ci.models import Artifact, Failure, Job, Report, Run
from hud.ci.queries.gpu_hours import gpu_hours_by_job
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.triage.models import Incident
from hud.triage.queries.hosts import host_summaries
from hud.triage.queries.jobs import newest_executions
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_runs import ResultReader
from ingest.records import results
from ingest.records.ci import Origin

PASSES = (results.Outcome.PASSED, results.Outcome.FLAKY)


@dataclass(frozen=True)
class Step:
    """One run of a commit, and what it says about the regression."""

    sha: str
    run_id: int
    outcome: str
    job_id: int | None = None
    host: str = ""
    note: str = ""
    """Why it is discounted."""
    may_be_commit: bool = False
    gpu_hours: float = 0


def read_steps(regression: Regression) -> list[Step]:
    """Return a step for each run of a commit in the regression's range, oldest first."""
    runs = list(_runs(regression))
    if not runs:
        return []
    by_run = group_by(Job.objects.filter(run__in=runs).not_skipped().defer("step_rows"), lambda job: job.run_id)
    jobs = [job for run_jobs in by_run.values() for job in newest_executions(run_jobs)]
    job_results = group_by(zip(jobs, _job_results(regression, jobs), strict=True), lambda pair: pair[0].run_id)
    on_old_driver = _on_old_driver(regression, jobs)
    costs = gpu_hours_by_job(Job.objects.filter(run__in=runs))
    steps = []
    for run in runs:
        run_jobs = by_run.get(run.id, [])
        reading = Reading(Outcome.RUNNING)
        if _is_read(run, run_jobs):
            reading = read_run([result for _, result in job_results.get(run.id, [])], regression.errors)
        job = reading.job
        if job and job.id in on_old_driver and reading.outcome == Outcome.PASSED:
            reading = Reading(Outcome.DISCOUNTED, job, "Passed with the old driver", may_be_commit=True)
        hours = sum(costs.get(item.id, 0) for item in run_jobs)
        job_id, host = (job.id, job.host) if job else (None, "")
        steps.append(Step(run.sha, run.id, reading.outcome, job_id, host, reading.note, reading.may_be_commit, hours))
    return steps


def _runs(regression: Regression) -> QuerySet[Run]:
    """Return the uploads and the lane's runs on the incident's branches."""
    runs = Run.objects.filter(
        Q(branch=regression.branch) | Q(branch__startswith=f"{regression.branch}/"),
        Q(id__lt=0) | Q(workflow_key=regression.job.run.workflow_key),
        repository=regression.repository,
        sha__in=[commit.sha for commit in regression.commits],
        origin=Origin.OTHER,
        from_fork=False,
    )
    # Creating a branch starts a workflow that runs on every push, and the dispatch may then cancel that run.
    return runs.exclude(event="push", conclusion="cancelled").order_by("created_at", "id")


def _is_read(run: Run, jobs: Sequence[Job]) -> bool:
    """Return whether a run has ended, and its logs and reports have been read or given up."""
    if not run.finished or run.listed_version != run.version or not all(job.finished for job in jobs):
        return False
    artifacts = [str(key) for key in Artifact.objects.filter(run=run, done=False).values_list("id", flat=True)]
    downloads = Q(kind=WorkKind.LOG, job__in=jobs) | Q(kind=WorkKind.ARTIFACT, key__in=artifacts)
    waiting = Work.objects.filter(repository_id=run.repository_id, set_aside=False)
    if waiting.filter(downloads | Q(kind=WorkKind.ARTIFACTS, key=str(run.id))).exists():
        return False
    # The listing may have ended between the two queries.
    return Artifact.objects.filter(run=run, done=False).count() <= len(artifacts)


def _job_results(regression: Regression, jobs: Sequence[Job]) -> list[JobResult]:
    """Return what each job showed."""
    if not jobs:
        return []
    rows = Failure.objects.filter(job__in=jobs, recovered=False).values_list("job_id", *Error._fields)
    errors = group_by(rows, lambda row: row[0])
    times = [job.created_at for job in jobs]
    reader = ResultReader(regression.repository, min(times), max(times), Q(report__job__in=jobs))
    test_results = reader.results(stored_tests(regression.repository, regression.tests))
    passing = {result.job_id for _, result in test_results if result.outcome in PASSES}
    reported = set(Report.objects.filter(job__in=[*jobs, regression.job]).values_list("job_id", flat=True))
    on_suspect_hosts = _on_suspect_hosts(regression.repository, jobs)

    def expects_report(job: Job) -> bool:
        return bool(regression.tests) and (job.id in reported or (job.id > 0 and regression.job.id in reported))

    return [
        JobResult(
            id=job.id,
            in_lane=_is_in_lane(job, regression.job),
            passed=job.conclusion == "success",
            failed=job.failed,
            host=host_of(job),
            host_is_suspect=job.id in on_suspect_hosts,
            errors=[Error(*row[1:]) for row in errors.get(job.id, ())],
            passed_test=job.id in passing,
            is_pass_enough=not expects_report(job),
        )
        for job in jobs
    ]


def _is_in_lane(job: Job, failed: Job) -> bool:
    """Return whether a job stands for the failed one: it is of its lane or uploaded, and on no other GPU family."""
    return (job.id < 0 or job.lane_id == failed.lane_id) and (not (job.gpu and failed.gpu) or job.gpu == failed.gpu)


def _on_suspect_hosts(repository: Repository, jobs: Sequence[Job]) -> set[int]:
    """Return the ids of the jobs that ran on a host whose incident is open, or was resolved only after they began."""
    unresolved = Q(resolved_at=None) | Q(resolved_at__gt=min(job.created_at for job in jobs))
    incidents = list(Incident.objects.filter(unresolved, repository=repository, kind="host", withdrawn=False))
    # Behind pods a host is named after one of its GPUs, and a job may have seen only another.
    uuids = {host.name: host.gpu_uuids for host in host_summaries(Selection.latest(repository))} if incidents else {}
    return {
        job.id
        for incident in incidents
        for name in incident.hosts
        for job in jobs
        if (job.host == name if job.host else not {name, *uuids.get(name, ())}.isdisjoint(job.gpu_uuids))
        and not (incident.resolved_at and incident.resolved_at <= job.created_at)
    }


def _on_old_driver(regression: Regression, jobs: Collection[Job]) -> set[int]:
    """Return the ids of the last good commit's jobs whose host lacks the new driver, and so cannot clear it."""
    good = regression.commits[0].sha
    passed = Job.objects.filter(repository=regression.repository, sha=good, lane=regression.job.lane_id).on_trunk()
    old = set(passed.exclude(driver=None).values_list("driver", flat=True))
    if not regression.job.driver or regression.job.driver in old:
        return set()
    return {job.id for job in jobs if job.sha == good and job.driver in old}
