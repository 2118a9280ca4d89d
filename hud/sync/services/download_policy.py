"""Decides which logs and artifacts to download, and how urgently."""

from collections.abc import Sequence
from typing import Any

from hud.ci.models import Job, Run
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.sync.services.image_builds import may_build_image
from ingest.parsers.refs import is_dispatch_branch
from ingest.records.ci import Origin


def request_evidence(
    repository: Repository, run: Run, newly_finished: Sequence[Job], first_jobs: Sequence[Job] = ()
) -> None:
    """Queue the downloads of a run's logs and artifacts, and a review of timeouts in lanes with a new pass.

    A caller that has just stored all of the run's jobs passes them as `first_jobs`, which saves reading them back.
    """
    unread = first_jobs or run.jobs.filter(log=None).defer("step_rows")
    queue.enqueue(log_work(repository, job) for job in unread if should_download_log(repository, job))
    request_artifacts(repository, run, first_jobs)
    # A timeout is explained by the passing jobs around it, and these may be the first.
    passed_lane_ids = {job.lane_id for job in newly_finished if job.conclusion == "success"}
    timed_out = Job.objects.filter(lane__in=passed_lane_ids, timed_out=True)
    queue.requeue(lane_review_work(repository, lane_id) for lane_id in set(timed_out.values_list("lane_id", flat=True)))


def request_artifacts(repository: Repository, run: Run, jobs: Sequence[Job] = ()) -> None:
    """Queue a listing of the run's artifacts, if any of its jobs needs them. They are read unless `jobs` has them."""
    wanted = [job for job in jobs or run.jobs.defer("step_rows") if should_download_artifacts(repository, job)]
    # While a run goes on, only a job without results is a reason to list again.
    if not run.finished:
        reported = set(run.artifacts.values_list("job_id", flat=True))
        wanted = [job for job in wanted if job.id not in reported and (job.failed or job.shard)]
    needs_github = not repository.s3_artifacts_url
    queue.requeue(
        work_for_job(repository, job, WorkKind.ARTIFACTS, run.id, report_priority(job), needs_github=needs_github)
        for job in wanted
    )


def should_download_log(repository: Repository, job: Job) -> bool:
    """Return whether to read the job's log: it failed, was cancelled, or passed in focus or building an image.

    A cancelled job is included because only its annotations distinguish a timeout from a newer push.
    """
    if job.failed:
        return True
    if job.conclusion == "cancelled":
        return job.started_at is not None
    passed = job.conclusion == "success" and job.runner_name is not None
    return passed and (_is_read_in_full(repository, job) or may_build_image(job))


def should_download_artifacts(repository: Repository, job: Job) -> bool:
    """Return whether the job failed, or ran to an end on a GPU family in focus or as the day's baseline."""
    ended = job.finished and job.started_at is not None
    return job.failed or (ended and (_is_read_in_full(repository, job) or _is_baseline(repository, job)))


def _is_baseline(repository: Repository, job: Job) -> bool:
    if not repository.baseline_jobs or not job.run.is_baseline:
        return False
    return repository.scope.is_baseline_job(job.run.workflow, job.name)


def _is_read_in_full(repository: Repository, job: Job) -> bool:
    """Return whether the job is on a GPU family in focus, or was dispatched for its tests' results."""
    return repository.scope.focuses_on(job.gpu) or (is_dispatch_branch(job.branch) and not job.run.from_fork)


def log_work(repository: Repository, job: Job) -> Work:
    """Return the work item that downloads the job's log."""
    priority = Priority.PASSING_LOG if job.conclusion == "success" else _failure_priority(job)
    needs_github = not repository.s3_logs_url
    return work_for_job(repository, job, WorkKind.LOG, job.id, priority, job_id=job.id, needs_github=needs_github)


def report_priority(job: Job) -> Priority:
    """Return the priority of the job's test reports: failed before passed, then trunk before the rest."""
    if job.failed:
        return _failure_priority(job)
    return Priority.TRUNK_REPORT if job.origin == Origin.TRUNK else Priority.OTHER_REPORT


def _failure_priority(job: Job) -> Priority:
    return Priority.FAILED_TRUNK_JOB if job.origin == Origin.TRUNK else Priority.FAILED_OTHER_JOB


def work_for_job(
    repository: Repository, job: Job, kind: WorkKind, key: object, priority: Priority, **fields: Any
) -> Work:
    """Return a work item that is ranked by when the job ended and whether its GPU family is in focus."""
    ended_at = job.completed_at or job.created_at
    in_focus = repository.scope.focuses_on(job.gpu)
    return queue.new_work(repository, kind, key, priority, ended_at, in_focus=in_focus, **fields)


def lane_review_work(repository: Repository, lane_id: int) -> Work:
    """Return the work item that rechecks a lane's failures against its passing jobs."""
    return queue.new_work(repository, WorkKind.REVIEW_LANE, lane_id, Priority.REVIEW, needs_github=False)
