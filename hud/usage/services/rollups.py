"""Updates the GPU time rollups of jobs and days."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, date, datetime, time
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from hud.ci.analysis.gpu_use import allocated_gpus, covered_seconds, measure_gpu_use
from hud.ci.models import Job, UsageLog, conditions
from hud.ci.queries.gpu_hours import gpus_held
from hud.ci.queries.usage import read_usage
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.queries.batching import batches
from hud.core.services.bulk_save import save_changed
from hud.core.services.rollups import day_of, mark_inputs_stale, stale_inputs
from hud.triage.analysis.facts import DAY
from hud.usage.analysis.gpu_time import GPU_TIME_FIELDS, GpuAllocation, GpuTime, split_gpu_time, unused_gpus, with_usage
from hud.usage.models import DayGpuTime, JobGpuTime
from hud.usage.queries import TOTALS
from hud.usage.services.evidence import update_usage_evidence
from ingest.records.names import JobRole
from ingest.records.usage import Usage

JOBS_PER_WRITE = 500
DAY_KEYS = ("lane_id", "pool", "gpu", "branch")


def mark_gpu_time_stale(repository: Repository, job_ids: Collection[int]) -> None:
    """Queue a refresh of the GPU time of jobs whose facts or verdicts have changed, by day."""
    mark_inputs_stale(repository, WorkKind.GPU_TIME, _jobs_by_day(repository, job_ids))


def refresh_gpu_time(work: Work) -> None:
    """Recompute the GPU time of the stale jobs of the day that is the work item's key, and the day's totals."""
    with stale_inputs(work) as job_ids:
        _update_day(work.repository, day_of(work).date(), job_ids)


def update_gpu_time(repository: Repository, job_ids: Collection[int]) -> None:
    """Do at once what `mark_gpu_time_stale` queues."""
    for day, of_day in _jobs_by_day(repository, job_ids).items():
        _update_day(repository, day, of_day)


def _jobs_by_day(repository: Repository, job_ids: Collection[int]) -> dict[date, set[int]]:
    """Return the ids of those of the jobs that may have used a GPU, and of their re-runs, by the day of each."""
    finished = Job.objects.filter(repository=repository).finished()
    # A job whose GPU family was corrected to none still has a rollup to delete.
    with_gpus = finished.filter(Q(gpu_count__gt=0) | Q(gpu__gt="") | Q(usage__isnull=False) | Q(gpu_time__isnull=False))
    by_day: dict[date, set[int]] = {}
    for batch in batches(job_ids, JOBS_PER_WRITE):
        # A re-run's purpose depends on the attempt before it, so it changes along with that one.
        ids = {*batch, *_previous_verdicts(finished, batch)}
        for job_id, created_at in with_gpus.filter(id__in=ids).values_list("id", "created_at"):
            by_day.setdefault(created_at.astimezone(UTC).date(), set()).add(job_id)
    return by_day


def _update_day(repository: Repository, day: date, job_ids: Collection[int]) -> None:
    for batch in batches(sorted(job_ids), JOBS_PER_WRITE):
        _update_jobs(repository, batch)
    _update_day_rollup(repository, day)


def _update_jobs(repository: Repository, ids: Sequence[int]) -> None:
    """Store the GPU time and usage evidence of these jobs."""
    finished = Job.objects.filter(repository=repository).finished()
    previous_verdicts = _previous_verdicts(finished, ids)
    monitored = set(UsageLog.objects.filter(job_id__in=ids).values_list("job_id", flat=True))
    rows = []
    jobs: Iterable[Any] = (
        finished.filter(id__in=ids).select_related("lane", "judgement").defer("step_rows").annotate(gpus=gpus_held())
    )
    for job in jobs:
        usage = read_usage(UsageLog.objects.get(job=job)) if job.id in monitored else None
        if usage:
            update_usage_evidence(job, usage)
        row = _job_gpu_time(job, job.gpus, usage, previous_verdicts.get(job.id))
        if row:
            rows.append(row)
    save_changed(JobGpuTime, rows)
    JobGpuTime.objects.filter(job_id__in=set(ids) - {row.job_id for row in rows}).delete()


def _previous_verdicts(finished: QuerySet[Job], job_ids: Sequence[int]) -> dict[int, str | None]:
    """Return the verdict of the attempt before each re-run job, by job id, in the runs of these jobs."""
    run_ids = set(Job.objects.filter(id__in=job_ids, run__attempt__gt=1).values_list("run_id", flat=True))
    attempts = finished.filter(run__in=run_ids).order_by("attempt")
    previous: dict[int, str | None] = {}
    latest: dict[tuple[int, str], str | None] = {}
    for job_id, run_id, name, verdict in attempts.values_list("id", "run_id", "name", "judgement__verdict"):
        if (run_id, name) in latest:
            previous[job_id] = latest[run_id, name]
        latest[run_id, name] = verdict
    return previous


def _job_gpu_time(job: Job, gpus: int | None, usage: Usage | None, previous_verdict: str | None) -> JobGpuTime | None:
    """Build a job's unsaved rollup, or return None if it had no GPU or never ran."""
    ends_before_start = job.started_at and job.completed_at and job.completed_at < job.started_at
    if not gpus or (job.duration_seconds is None and not ends_before_start):
        return None
    spent = GpuTime(skipped_jobs=1)
    unused = 0
    if not ends_before_start:
        allocation = _allocation(job, gpus, previous_verdict)
        spent = split_gpu_time(allocation)
        if usage:
            seconds = covered_seconds(usage.times)
            uses = [measure_gpu_use(gpu, seconds) for gpu in allocated_gpus(usage, gpus, job.gpu_uuids).values()]
            spent = with_usage(spent, allocation, usage.state, uses)
            unused = len(unused_gpus(allocation, uses))
    return JobGpuTime(
        job_id=job.id,
        repository_id=job.repository_id,
        created_at=job.created_at,
        day=job.created_at.astimezone(UTC).date(),
        lane_id=job.lane_id,
        pool=job.pool,
        gpu=job.gpu,
        branch=job.branch if job.origin in conditions.BRANCH_ORIGINS else "",
        gpus=gpus,
        unused_gpus=unused,
        **asdict(spent),
    )


def _allocation(job: Job, gpus: int, previous_verdict: str | None) -> GpuAllocation:
    """Gather the facts that decide how a job's GPU time is split."""
    job_verdict = getattr(job, "judgement", None)
    return GpuAllocation(
        gpus=gpus,
        seconds=job.duration_seconds or 0,
        work_seconds=_work_seconds(job),
        cancelled=job.conclusion == "cancelled" and not job.failed,
        verdict=job_verdict.verdict if job_verdict else None,
        verdict_of_last_attempt=previous_verdict,
    )


def _work_seconds(job: Job) -> int:
    """Return the seconds of a job's useful work. Without timed steps, that is all of the job."""
    if job.lane.role == JobRole.IMAGE_PULL:
        return 0
    has_steps = any(phase is not None for phase in (job.setup_seconds, job.pull_seconds, job.test_seconds))
    return (job.test_seconds if has_steps else job.duration_seconds) or 0


def _update_day_rollup(repository: Repository, day: date) -> None:
    """Replace a day's rollups with the totals of its jobs' rollups."""
    start = datetime.combine(day, time(), UTC)
    jobs = JobGpuTime.objects.filter(repository=repository, created_at__gte=start, created_at__lt=start + DAY)
    rows = [
        DayGpuTime(repository=repository, day=day, **dict(zip((*DAY_KEYS, *GPU_TIME_FIELDS), values, strict=True)))
        for values in jobs.values(*DAY_KEYS).annotate(**TOTALS).values_list(*DAY_KEYS, *TOTALS)
    ]
    with transaction.atomic():
        DayGpuTime.objects.filter(repository=repository, day=day).delete()
        DayGpuTime.objects.bulk_create(rows)
