"""Finds the job that uploaded an artifact whose name has no job id."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from hud.ci.models import Job
from hud.core.services.conventions import conventions
from ingest.records.names import ArtifactName, JobRole

UPLOAD_SLACK = timedelta(minutes=1)
STEP_SLACK = timedelta(seconds=2)


def job_of_artifact(
    name: ArtifactName, jobs: Iterable[Job], created_at: datetime | None, *, has_other_jobs: bool
) -> Job | None:
    """Return the one job that fits the name's shard or GPU family and the upload time, or None.

    `jobs` are those of the artifact's attempt. `has_other_jobs` says that the run also has jobs outside the scope.
    """
    family = conventions().family_named_in(name.s3_name)
    started = [job for job in jobs if job.started_at]
    shards = [job for job in started if _is_shard(job, name)]
    if len(shards) == 1:
        return shards[0]
    if shards:
        candidates = [job for job in shards if family and _is_on_family(job, family)] or shards
    elif family and not name.shard:
        candidates = [job for job in started if _is_on_family(job, family)]
    elif name.num_shards == 1:
        # The only shard of a job whose name has none.
        candidates = [job for job in started if job.gpu and not job.shard and job.lane.role == JobRole.TEST]
    else:
        return None
    if created_at:
        candidates = [job for job in candidates if _spans(job.started_at, job.completed_at, created_at, UPLOAD_SLACK)]
    if len(candidates) > 1 or (has_other_jobs and not (shards or family)):
        candidates = [job for job in candidates if created_at and _was_uploading(job, created_at)]
    return candidates[0] if len(candidates) == 1 else None


def _is_shard(job: Job, name: ArtifactName) -> bool:
    same_shard = (job.lane.config, job.shard) == (name.config, name.shard)
    return bool(name.shard) and same_shard and name.num_shards in (None, job.num_shards)


def _is_on_family(job: Job, family: str) -> bool:
    """Return whether the job ran on this GPU family, or on a GPU and is named after it."""
    return job.gpu is not None and family in (job.gpu, conventions().family_named_in(job.name))


def _was_uploading(job: Job, at: datetime) -> bool:
    """Return whether one of the job's steps was uploading something at this time."""
    uploads = (step for step in job.steps if "upload" in step.name.lower())
    return any(_spans(step.started_at, step.completed_at, at, STEP_SLACK) for step in uploads)


def _spans(start: datetime | None, end: datetime | None, at: datetime, slack: timedelta) -> bool:
    return start is not None and end is not None and start <= at <= end + slack
