"""Keeps the GPU time of jobs and days. Only a round of triage calls it, so a repository has one writer at a time."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import UTC, date, datetime, time

from django.db import transaction

from hud.ci.analysis.gpu_use import allocated_gpus, covered_seconds, measure_gpu_use
from hud.ci.models import Job, UsageLog
from hud.ci.queries.usage import read_usage
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.bulk_save import save_changed
from hud.triage.analysis.facts import DAY
from hud.usage.analysis.gpu_time import GPU_TIME_FIELDS, GpuAllocation, GpuTime, split_gpu_time, unused_gpus, with_usage
from hud.usage.models import DayGpuTime, JobGpuTime
from hud.usage.queries import TOTALS
from hud.usage.services.evidence import update_usage_evidence
from ingest.records.ci import COMPLETED, Origin
from ingest.records.names import JobRole
from ingest.records.usage import Usage

JOBS_PER_WRITE = 500
DAY_KEYS = ("lane_id", "pool", "gpu", "branch")


def update_gpu_time(repository: Repository, job_ids: Collection[int]) -> None:
    """For jobs whose facts or verdicts have changed."""
    days: set[date] = set()
    for batch in batches(sorted(job_ids), JOBS_PER_WRITE):
        days |= _update_jobs(repository, batch)
    for day in sorted(days):
        _update_day_rollup(repository, day)


def _update_jobs(repository: Repository, job_ids: Sequence[int]) -> set[date]:
    finished = Job.objects.filter(repository=repository, status=COMPLETED)
    # A re-run is judged by the attempt before it, so it changes along with that one.
    runs = set(Job.objects.filter(id__in=job_ids, run__attempt__gt=1).values_list("run_id", flat=True))
    tries = finished.filter(run__in=runs).values_list("id", "run_id", "name", "attempt", "judgement__verdict")
    last_verdicts: dict[int, str | None] = {}
    latest: dict[tuple[int, str], str | None] = {}
    for key, run, name, _, verdict in tries.order_by("attempt"):
        if (run, name) in latest:
            last_verdicts[key] = latest[run, name]
        latest[run, name] = verdict
    ids = {*job_ids, *last_verdicts}
    monitored = set(UsageLog.objects.filter(job_id__in=ids).values_list("job_id", flat=True))
    rows = []
    for job in finished.filter(id__in=ids).select_related("lane", "judgement").defer("step_rows"):
        usage = read_usage(UsageLog.objects.get(job=job)) if job.id in monitored else None
        if usage:
            update_usage_evidence(job, usage)
        row = _row(job, usage, last_verdicts.get(job.id))
        if row:
            rows.append(row)
    save_changed(JobGpuTime, rows)
    # Also the days of unchanged rows: an earlier round may have been cut off before it summed them.
    return {row.day for row in rows}


def _row(job: Job, usage: Usage | None, last_verdict: str | None) -> JobGpuTime | None:
    gpus = job.gpu_count or len(usage.gpus if usage else ()) or int(bool(job.gpu))
    backwards = job.started_at and job.completed_at and job.completed_at < job.started_at
    if not gpus or (job.duration_seconds is None and not backwards):
        return None
    spent = GpuTime(skipped_jobs=1)
    unused = 0
    if not backwards:
        holding = _allocation(job, gpus, last_verdict)
        spent = split_gpu_time(holding)
        if usage:
            seconds = covered_seconds(usage.times)
            uses = [measure_gpu_use(gpu, seconds) for gpu in allocated_gpus(usage, gpus, job.gpu_uuids).values()]
            spent = with_usage(spent, holding, usage.state, uses)
            unused = len(unused_gpus(holding, uses))
    return JobGpuTime(
        job_id=job.id,
        repository_id=job.repository_id,
        created_at=job.created_at,
        day=job.created_at.astimezone(UTC).date(),
        lane_id=job.lane_id,
        pool=job.pool,
        gpu=job.gpu,
        branch=job.branch if job.origin in (Origin.TRUNK, Origin.BRANCH) else "",
        gpus=gpus,
        unused_gpus=unused,
        **asdict(spent),
    )


def _allocation(job: Job, gpus: int, last_verdict: str | None) -> GpuAllocation:
    seconds = job.duration_seconds or 0
    judgement = getattr(job, "judgement", None)
    has_steps = any(phase is not None for phase in (job.setup_seconds, job.pull_seconds, job.test_seconds))
    return GpuAllocation(
        gpus=gpus,
        seconds=seconds,
        work_seconds=0 if job.lane.role == JobRole.IMAGE_PULL else (job.test_seconds or 0) if has_steps else seconds,
        cancelled=job.conclusion == "cancelled" and not job.failed,
        verdict=judgement and judgement.verdict,
        verdict_of_last_attempt=last_verdict,
    )


def _update_day_rollup(repository: Repository, day: date) -> None:
    start = datetime.combine(day, time(), UTC)
    jobs = JobGpuTime.objects.filter(repository=repository, created_at__gte=start, created_at__lt=start + DAY)
    rows = [
        DayGpuTime(repository=repository, day=day, **dict(zip((*DAY_KEYS, *GPU_TIME_FIELDS), values, strict=True)))
        for values in jobs.values(*DAY_KEYS).annotate(**TOTALS).values_list(*DAY_KEYS, *TOTALS)
    ]
    with transaction.atomic():
        DayGpuTime.objects.filter(repository=repository, day=day).delete()
        DayGpuTime.objects.bulk_create(rows)
