"""Distinguishes the jobs that ran from the copies that GitHub makes, and computes their durations."""

from collections.abc import Iterable
from datetime import datetime

from ingest.records.ci import COMPLETED, JobRecord, seconds_between


def without_copies(jobs: Iterable[JobRecord]) -> list[JobRecord]:
    """Return the jobs that really ran, ordered by attempt and id.

    A partial re-run copies the jobs that it leaves alone into the new attempt, with new ids and the old times.
    """
    first_attempts: dict[tuple[str, datetime | None, datetime | None], int] = {}
    executions = []
    unique_jobs = {job.id: job for job in jobs}.values()
    for job in sorted(unique_jobs, key=lambda job: (job.attempt, job.id)):
        if job.status == COMPLETED and job.completed_at:
            first_attempt = first_attempts.setdefault((job.name, job.started_at, job.completed_at), job.attempt)
            if job.attempt != first_attempt:
                continue
        executions.append(job)
    return executions


def was_started(job: JobRecord) -> bool:
    """Return whether a runner ever took the job.

    GitHub gives a start time to jobs that are still queued, and to ones that never ran.
    """
    if job.status != COMPLETED:
        return job.status == "in_progress"
    if job.conclusion in ("skipped", "action_required"):
        return False
    return job.conclusion != "cancelled" or bool(job.runner_name or job.steps)


def queue_seconds(job: JobRecord) -> int | None:
    """Return how long a job waited for a runner, or None if it has not started."""
    return _seconds(job.created_at, job.started_at) if was_started(job) else None


def duration_seconds(job: JobRecord) -> int | None:
    """Return how long a job ran, or None unless it started and completed."""
    return _seconds(job.started_at, job.completed_at) if was_started(job) and job.status == COMPLETED else None


def _seconds(start: datetime | None, end: datetime | None) -> int | None:
    seconds = seconds_between(start, end)
    return None if seconds is None else round(seconds)
