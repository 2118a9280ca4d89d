"""Aggregates each lane's jobs in a run into a `LaneRun`."""

from collections.abc import Collection, Iterable, Sequence
from statistics import fmean, multimode
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import BigIntegerField, Exists, ExpressionWrapper, F, OuterRef

from hud.ci.analysis.time_limits import limit_hit
from hud.ci.models import Commit, Failure, Job, JobLog, Run
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.lanes.models import LaneRun
from hud.lanes.queries.job_metrics import GPU_SECONDS
from ingest.records.ci import COMPLETED
from ingest.records.failures import FailureKind

T = TypeVar("T", int, str)
JobRow = Any
"""A job's `COLUMNS`, as a named tuple."""
COLUMNS = [
    "id",
    "run_id",
    "lane_id",
    "attempt",
    "status",
    "conclusion",
    "failed",
    "timed_out",
    "stopped_early",
    "started_at",
    "completed_at",
    "duration_seconds",
    "test_seconds",
    "shard",
    "num_shards",
    "pool",
    "image",
    "gpu",
    "gpu_seconds",
    "tests",
]
KEYS = ("run", "lane")


def rollup_runs(repository: Repository, run_ids: Collection[int]) -> list[LaneRun]:
    """Store and return a rollup for each lane that has a finished job in one of these runs."""
    runs = Run.objects.filter(repository=repository).in_bulk(run_ids)
    commits = Commit.objects.filter(repository=repository, sha__in={run.sha for run in runs.values()})
    committed = dict(commits.values_list("sha", "committed_at"))
    jobs = Job.objects.filter(run_id__in=runs).annotate(
        gpu_seconds=ExpressionWrapper(GPU_SECONDS, BigIntegerField()),
        tests=F("report__passed") + F("report__failed") + F("report__flaky"),
    )
    rows = [job for job in jobs.values_list(*COLUMNS, named=True) if job.conclusion != "skipped"]
    messages = _timeout_messages(runs)
    rollups = []
    for (run_id, lane_id), lane_jobs in sorted(group_by(rows, lambda job: (job.run_id, job.lane_id)).items()):
        if any(job.status == COMPLETED for job in lane_jobs):
            rollup = _lane_run(runs[run_id], lane_id, lane_jobs, messages)
            rollup.committed_at = committed.get(rollup.sha, rollup.created_at)
            rollups.append(rollup)
    updated = [field.name for field in LaneRun._meta.fields if field.name not in ("id", *KEYS)]
    with transaction.atomic():
        LaneRun.objects.bulk_create(rollups, update_conflicts=True, unique_fields=KEYS, update_fields=updated)
        # A run's jobs may have moved to other lanes.
        in_lane = Job.objects.filter(run=OuterRef("run"), lane=OuterRef("lane"))
        LaneRun.objects.filter(~Exists(in_lane), run__in=runs).delete()
    return rollups


def _timeout_messages(run_ids: Collection[int]) -> dict[int, list[str]]:
    """Return the messages that may name a time limit, by job id: annotations and timeout failures."""
    logs = JobLog.objects.filter(job__run_id__in=run_ids, job__failed=True)
    messages = dict(logs.values_list("job_id", "annotations"))
    timeouts = Failure.objects.filter(job__run_id__in=run_ids, kind=FailureKind.TIMEOUT)
    for job, text in timeouts.values_list("job_id", "text"):
        messages.setdefault(job, []).append(text)
    return messages


def _lane_run(run: Run, lane_id: int, jobs: Sequence[JobRow], messages: dict[int, list[str]]) -> LaneRun:
    """Aggregate one lane's jobs in a run into an unsaved rollup."""
    valid = [job for job in jobs if not _ends_before_start(job)]
    first_attempt = [job for job in jobs if job.attempt == 1]
    limits = _limits_hit(valid, messages)
    costs = [job.gpu_seconds for job in valid if job.gpu_seconds is not None]
    rollup = LaneRun(
        repository_id=run.repository_id,
        lane_id=lane_id,
        run_id=run.id,
        created_at=run.created_at,
        day=run.created_at.date(),
        origin=run.origin,
        branch=run.branch,
        sha=run.sha,
        pull=run.pull,
        shards=_most_common(job.num_shards for job in jobs),
        pool=_most_common(job.pool for job in jobs),
        image=_most_common(job.image for job in jobs),
        gpu=_most_common(job.gpu for job in jobs),
        passed=sum(job.conclusion == "success" and not job.failed for job in valid),
        failed=sum(job.failed for job in valid),
        backwards=len(jobs) - len(valid),
        gpu_seconds=sum(costs) if costs else None,
        limit_seconds=max(limits.values(), default=None),
    )
    if first_attempt and all(map(_passed_or_failed, first_attempt)):
        seconds = round((max(job.completed_at for job in first_attempt) - run.created_at).total_seconds())
        rollup.result_seconds = seconds if seconds >= 0 else None
        if len(first_attempt) >= (rollup.shards or 1) and all(
            _ran_to_end(job) and job.id not in limits for job in first_attempt
        ):
            rollup.longest_seconds = max(job.duration_seconds for job in first_attempt)
            rollup.mean_seconds = round(fmean(job.duration_seconds for job in first_attempt))
            rollup.tests = (
                None if any(job.tests is None for job in first_attempt) else sum(job.tests for job in first_attempt)
            )
    return rollup


def _limits_hit(jobs: Sequence[JobRow], messages: dict[int, list[str]]) -> dict[int, int]:
    """Return the time limit that each job ran into, in seconds by job id."""
    limits = {}
    for job in jobs:
        if job.failed:
            limit = limit_hit(messages.get(job.id, ()), job.timed_out, job.duration_seconds, job.test_seconds)
            if limit:
                limits[job.id] = limit
    return limits


def _ends_before_start(job: JobRow) -> bool:
    return bool(job.started_at and job.completed_at and job.completed_at < job.started_at)


def _passed_or_failed(job: JobRow) -> bool:
    return bool(job.completed_at and (job.failed or job.conclusion == "success")) and not _ends_before_start(job)


def _ran_to_end(job: JobRow) -> bool:
    """Return whether a job did all its work, so that its duration is typical even if tests failed."""
    got_through = not job.failed or (job.test_seconds is not None and not job.stopped_early and not job.timed_out)
    return job.duration_seconds is not None and got_through


def _most_common(values: Iterable[T | None]) -> T | None:
    return max(multimode(value for value in values if value is not None), default=None)
