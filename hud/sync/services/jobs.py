"""Stores the jobs of a run, from a list or a webhook."""

from collections.abc import Sequence
from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from hud.ci.analysis.phases import phase_columns
from hud.ci.models import Job, Lane, Run
from hud.ci.models.jobs import FAILED_CONCLUSIONS, STALE, WAITING_STATUSES, step_rows
from hud.core import signals
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.services.conventions import conventions
from hud.core.services.notices import record_notices
from hud.sync.services.download_policy import request_evidence
from hud.sync.services.lane_moves import variant_prefix
from ingest.parsers import executions
from ingest.parsers.job_names import parse_job_name
from ingest.parsers.runners import place_job
from ingest.records.ci import COMPLETED, MAX_JOB_DURATION, JobRecord
from ingest.records.names import JobName

PROGRESS_FIELDS = """status conclusion failed timed_out started_at completed_at queue_seconds duration_seconds step_rows
    setup_seconds pull_seconds test_seconds pool host gpu gpu_count runner_name""".split()  # noqa: SIM905


@transaction.atomic
def store_jobs(repository: Repository, run: Run, records: Sequence[JobRecord], *, whole_list: bool = True) -> None:
    """Create or update the run's jobs that are in scope, and queue the downloads for those that finished.

    `run` is the run as it was before the jobs were listed. A webhook gives only some jobs, so it passes
    `whole_list=False`. Copies, which a re-run makes of the jobs that it does not repeat, are not stored.
    """
    # The lock keeps a pull request from being found between reading it here and writing the jobs.
    current = Run.objects.select_for_update().get(pk=run.id)
    executed = executions.without_copies(records)
    known = run.jobs.in_bulk(None if whole_list else [record.id for record in records])
    scope = repository.scope
    workflow = repository.workflow_names.get(str(run.workflow_key), current.workflow)
    # A job that a narrower scope leaves out is still followed to its end.
    in_scope = [
        record
        for record in executed
        if record.id in known
        or scope.has_job(workflow, record.name)
        or (current.is_baseline and scope.is_baseline_job(workflow, record.name))
    ]
    names = {record.id: parse_job_name(record.name, conventions()) for record in in_scope}
    lanes = lanes_for(repository, workflow, names, current.variant)
    added = []
    progressed = []
    for record in in_scope:
        job = new_job(repository, current, record, names[record.id], lanes[record.id])
        stored = known.get(job.id)
        if stored is None:
            added.append(job)
        elif _has_progressed(job, stored):
            progressed.append(job)
    Job.objects.bulk_create(added)
    for job in progressed:
        job.save(update_fields=PROGRESS_FIELDS)
    for record in in_scope:
        record_notices(repository, record.problems, run_id=run.id, job_id=record.id)
    # A webhook can announce a copy before it looks like one.
    executed_ids = {record.id for record in executed}
    copies = {record.id for record in records if record.id in known and record.id not in executed_ids}
    if copies:
        Job.objects.filter(pk__in=copies).delete()
    ignored = executed_ids - names.keys()
    run.ignored_job_ids = sorted(ignored if whole_list else ignored.union(current.ignored_job_ids))
    first_listing = whole_list and run.listed_version != run.version
    run.listed_version = run.version if whole_list else current.listed_version
    run.save(update_fields=["ignored_job_ids", "listed_version"])
    finished = [job for job in (*added, *progressed) if job.finished]
    signals.jobs_changed.send(repository=repository, job_ids=[job.id for job in finished])
    if added or progressed or first_listing:
        signals.runs_changed.send(repository=repository, shas=[run.sha])
    if finished or first_listing:
        request_evidence(repository, run, finished, added if whole_list and not known else ())


def lanes_for(repository: Repository, workflow: str, names: dict[int, JobName], variant: str = "") -> dict[int, Lane]:
    """Return the lane of each job by job id, creating the lanes that are new."""
    names = {job_id: replace(name, prefix=variant_prefix(name.prefix, variant)) for job_id, name in names.items()}
    digests = {job_id: digest_of(workflow, name.prefix, name.config, name.mode) for job_id, name in names.items()}
    stored = Lane.objects.filter(repository=repository, digest__in=digests.values())
    lanes = {lane.digest: lane for lane in stored}
    missing = {digest: names[job_id] for job_id, digest in digests.items() if digest not in lanes}
    if missing:
        common = {"repository": repository, "workflow": workflow}
        Lane.objects.bulk_create(
            (
                Lane(digest=digest, prefix=name.prefix, config=name.config, mode=name.mode, role=name.role, **common)
                for digest, name in sorted(missing.items())
            ),
            ignore_conflicts=True,
        )
        lanes = {lane.digest: lane for lane in stored.all()}
    return {job_id: lanes[digest] for job_id, digest in digests.items()}


def new_job(repository: Repository, run: Run, record: JobRecord, name: JobName, lane: Lane) -> Job:
    """Build an unsaved job from its record. One that is unfinished after `MAX_JOB_DURATION` is marked stale."""
    placement = place_job(
        name,
        workflow=run.workflow,
        labels=record.labels,
        runner_name=record.runner_name,
        runner_group=record.runner_group,
        conventions=conventions(),
    )
    created_at = record.created_at or record.started_at or run.created_at
    stuck = record.status != COMPLETED and timezone.now() - created_at > MAX_JOB_DURATION
    return Job(
        id=record.id,
        repository=repository,
        run=run,
        lane=lane,
        attempt=record.attempt,
        name=record.name,
        origin=run.origin,
        branch=run.branch,
        sha=run.sha,
        pull=run.pull,
        status=COMPLETED if stuck else record.status,
        conclusion=STALE if stuck else record.conclusion,
        failed=record.status == COMPLETED and record.conclusion in FAILED_CONCLUSIONS,
        timed_out=record.conclusion == "timed_out",
        created_at=created_at,
        started_at=record.started_at if executions.was_started(record) else None,
        completed_at=record.completed_at,
        queue_seconds=executions.queue_seconds(record),
        duration_seconds=executions.duration_seconds(record),
        **phase_columns(record.steps, executions.duration_seconds(record), conventions()),
        step_rows=step_rows(record.steps),
        shard=name.shard,
        num_shards=name.num_shards,
        unstable=name.unstable,
        pool=placement.pool,
        host=placement.host,
        gpu=placement.gpu,
        gpu_count=placement.gpu_count,
        runner_name=record.runner_name,
        check_run_id=record.check_run_id,
    )


def _has_progressed(job: Job, stored: Job) -> bool:
    """Return whether `job` is a later state of the stored job.

    A finished job is never reopened, but a real conclusion replaces our own guess that it is stuck.
    """
    if stored.finished:
        return stored.conclusion == STALE and job.finished and job.conclusion != STALE
    if stored.status == "in_progress" and job.status in WAITING_STATUSES:
        return False
    return any(getattr(job, field) != getattr(stored, field) for field in PROGRESS_FIELDS)
