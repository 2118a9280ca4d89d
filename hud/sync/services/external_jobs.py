"""Stores runs and jobs that are not from GitHub Actions. Their ids are negative, and exact in JavaScript."""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction

from hud.ci.models import Job, PullRequest, Run, RunSource
from hud.ci.models.jobs import FAILED_CONCLUSIONS, STALE
from hud.core import signals
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.services import queue
from hud.core.services.conventions import conventions
from hud.sync.services.ancestry import store_ancestry
from hud.sync.services.commits import store_commits
from hud.sync.services.jobs import PROGRESS_FIELDS, lanes_for, new_job
from hud.sync.services.lane_moves import update_variants
from hud.sync.services.local_repositories import add_to_trunk, record_pull
from hud.sync.services.pulls import pull_work_for
from hud.sync.services.runs import commit_work
from ingest.parsers import jenkins_names
from ingest.parsers.job_names import parse_job_name
from ingest.parsers.refs import is_dispatch_branch
from ingest.parsers.text import storable
from ingest.records.ci import COMPLETED, CommitRecord, JobRecord, Origin
from ingest.records.external import ExternalJob, ExternalRun

MIN_ID = 1 - 2**53
MAX_LINKS = 10
TARGET_FIELDS = ["sha", "branch", "origin", "pull"]
JOB_FIELDS = [*PROGRESS_FIELDS, "name", "lane_id", "shard", "num_shards", "created_at"]


def stable_id(repository: Repository, *key: object) -> int:
    """Return a negative id that depends only on the repository and `key`."""
    return -1 - int(digest_of(repository.slug, *key)[:13], 16)


def external_job_id(repository: Repository, run_key: str, job_key: str = "", attempt: int = 1) -> int:
    """Return the id of one attempt of an external job."""
    return stable_id(repository, run_key, job_key, attempt)


def store_commented_build(
    repository: Repository,
    *,
    comment_id: int,
    sha: str,
    result: str,
    pull: int,
    branch: str,
    at: datetime,
    links: Sequence[tuple[str, str]],
) -> list[Job]:
    """Store a Jenkins build that a comment reports, and return its jobs.

    Its links identify the build, so it merges with the same build from Jenkins's API.
    """
    linked_builds = (jenkins_names.parse_build_url(url) for _, url in links)
    build = next(filter(None, linked_builds), None)
    name = build.project if build else "build"
    run = ExternalRun(
        key=build.key if build else f"jenkins comment {comment_id}",
        workflow=jenkins_names.WORKFLOW,
        series=name,
        title=build.title if build else name,
        event=jenkins_names.EVENT,
        sha=sha,
        branch=branch,
        pull=pull,
        created_at=at,
        jobs=[ExternalJob(name, jenkins_names.conclusion_of(result), completed_at=at)],
        links=links,
        secondhand=True,
    )
    return store_external_run(repository, run)


@transaction.atomic
def store_external_run(repository: Repository, record: ExternalRun) -> list[Job]:
    """Create or update an external run and its jobs. Safe to repeat.

    Returns the record's jobs, or none if the record is from a comment (`secondhand`) and the CI itself has already
    reported the build.
    """
    # Two shards of one run can arrive at once, before there is a row to lock.
    Repository.objects.select_for_update(no_key=True).get(pk=repository.pk)
    source = _get_or_create_source(repository, record)
    run = source.run
    known_from_ci = record.secondhand and not source.secondhand
    # Jenkins may name a merge commit of its own making, where a comment names the pull request's head.
    if record.sha and (record.secondhand or not run.sha):
        _set_target(repository, run, record)
    if record.ancestry and repository.local and not run.pull:
        store_ancestry(repository, run, record.ancestry)
    if run.parameters is None and record.parameters is not None:
        run.parameters = record.parameters
        run.save()
        update_variants(repository, [run])
    if known_from_ci:
        jobs = []
        _finish_from_comment(repository, record)
    else:
        if source.secondhand and not record.secondhand:
            run.created_at = record.created_at
            run.title = storable(record.title)
            source.secondhand = False
        jobs = _store_jobs(repository, run, record)
    labels_by_url = {
        url: label for label, url in (*source.links, *record.links) if url.startswith(("http://", "https://"))
    }
    source.links = [[storable(label), storable(url)] for url, label in labels_by_url.items()][:MAX_LINKS]
    source.save()
    _update_run_from_jobs(run)
    signals.runs_changed.send(repository=repository, shas=[run.sha])
    return jobs


@transaction.atomic
def abandon_run(repository: Repository, key: str) -> None:
    """Mark the unfinished jobs of an external run as stale, because its CI no longer has the run."""
    for run in Run.objects.filter(source__repository=repository, source__digest=digest_of(key)):
        run.jobs.unfinished().update(status=COMPLETED, conclusion=STALE)
        _update_run_from_jobs(run)
        signals.runs_changed.send(repository=repository, shas=[run.sha])


def _get_or_create_source(repository: Repository, record: ExternalRun) -> RunSource:
    """Return the record's `RunSource`. For a new run, create the run and leave the source unsaved."""
    key = {"repository": repository, "digest": digest_of(record.key)}
    source = RunSource.objects.select_related("run").filter(**key).first()
    if source:
        return source
    # Like GitHub's, run ids rise with time, so the newer of two runs on a commit has the higher id.
    run_id = MIN_ID + round(record.created_at.timestamp() * 1000) * 1000 + stable_id(repository, record.key) % 1000
    while Run.objects.filter(pk=run_id).exists():
        run_id += 1
    run = Run.objects.create(
        id=run_id,
        repository=repository,
        workflow=storable(record.workflow),
        workflow_key=stable_id(repository, record.workflow, record.series),
        title=storable(record.title),
        attempt=1,
        event=record.event,
        origin=Origin.OTHER,
        branch=storable(record.branch),
        pull=record.pull,
        head_repository=repository.full_name,
        from_fork=False,
        created_at=record.created_at,
        updated_at=record.created_at,
    )
    return RunSource(run=run, secondhand=record.secondhand, **key)


def _set_target(repository: Repository, run: Run, record: ExternalRun) -> None:
    """Point the run and its jobs at the record's commit, branch and pull request, and queue reading those."""
    if (run.sha, run.pull) == (record.sha, record.pull):
        return
    run.origin = _origin(repository, record)
    run.sha = record.sha
    run.branch = storable(record.branch)
    run.pull = record.pull
    pulls = PullRequest.objects.filter(repository=repository, number=record.pull or 0)
    run.from_fork = not repository.local and pulls.exclude(head_repository__iexact=repository.full_name).exists()
    run.jobs.update(**{name: getattr(run, name) for name in TARGET_FIELDS})
    signals.jobs_changed.send(repository=repository, job_ids=list(run.jobs.finished().values_list("id", flat=True)))
    store_commits(repository, [record.commit or CommitRecord(record.sha, "", "", record.created_at)])
    if repository.local and run.origin == Origin.TRUNK:
        add_to_trunk(repository, run.branch, run.sha)
    elif repository.local and run.pull:
        record_pull(repository, run, run.pull, record.target, record.merge_base)
    queue.requeue(filter(None, [pull_work_for(repository, run), *commit_work(repository, [run])]))


def _origin(repository: Repository, record: ExternalRun) -> Origin:
    """Return whether the run tests a pull request, trunk or another branch, unless the record states it."""
    if record.origin:
        return record.origin
    if is_dispatch_branch(record.branch):
        return Origin.OTHER
    if record.pull:
        return Origin.PULL
    return Origin.TRUNK if repository.is_trunk(record.branch) else Origin.BRANCH


def _finish_from_comment(repository: Repository, record: ExternalRun) -> None:
    """Complete the unfinished jobs with the results that a comment reports.

    Jenkins may have gone out of reach while the build ran.
    """
    for job in record.jobs:
        job_id = external_job_id(repository, record.key, job.key)
        failed = job.conclusion in FAILED_CONCLUSIONS
        result = {"status": COMPLETED, "conclusion": job.conclusion, "failed": failed, "completed_at": job.completed_at}
        if Job.objects.filter(pk=job_id).unfinished().update(**result):
            signals.jobs_changed.send(repository=repository, job_ids=[job_id])


def _store_jobs(repository: Repository, run: Run, record: ExternalRun) -> list[Job]:
    """Create or update the record's jobs, and return them as stored."""
    external_jobs = {external_job_id(repository, record.key, job.key, job.attempt): job for job in record.jobs}
    names = {job_id: parse_job_name(job.name, conventions()) for job_id, job in external_jobs.items()}
    lanes = lanes_for(repository, run.workflow, names, run.variant)
    known = run.jobs.in_bulk()
    jobs = []
    changed = []
    for job_id, external in external_jobs.items():
        job = new_job(repository, run, _as_record(job_id, external), names[job_id], lanes[job_id])
        job.created_at = external.queued_at or external.started_at or record.created_at
        stored = known.get(job_id)
        if stored is None:
            job.save(force_insert=True)
            changed.append(job)
            jobs.append(job)
            continue
        if not (external.queued_at or external.started_at):
            job.created_at = stored.created_at
        if _update_job(stored, job):
            changed.append(stored)
        jobs.append(stored)
    signals.jobs_changed.send(repository=repository, job_ids=[job.id for job in changed if job.finished])
    return jobs


def _update_job(stored: Job, job: Job) -> bool:
    """Save what `job` adds to the stored job, without reopening a finished one. Return whether anything changed."""
    # A log may have named the card since.
    job.gpu = stored.gpu or job.gpu
    # Each source reports only part of a job, so what one leaves out stays as it is.
    differing = [name for name in JOB_FIELDS if getattr(job, name) not in (None, [], getattr(stored, name))]
    if not differing or (stored.finished and not job.finished):
        return False
    job.save(update_fields=differing)
    stored.refresh_from_db()
    return True


def _as_record(job_id: int, job: ExternalJob) -> JobRecord:
    """Convert an external job to the record that a job from Actions has."""
    return JobRecord(
        id=job_id,
        attempt=job.attempt,
        name=storable(job.name),
        status=job.status,
        conclusion=job.conclusion and storable(job.conclusion),
        created_at=job.queued_at,
        started_at=job.started_at,
        completed_at=job.completed_at,
        labels=[storable(job.pool)] if job.pool else [],
        runner_name=job.host and storable(job.host),
        runner_group=None,
        steps=job.steps,
        check_run_id=0,
    )


def _update_run_from_jobs(run: Run) -> None:
    """Derive the run's status, conclusion, attempt and update time from its jobs, and save it."""
    jobs = list(run.jobs.defer("step_rows").order_by("attempt"))
    last_attempts = {job.name: job for job in jobs}
    conclusions = {job.conclusion for job in last_attempts.values()}
    worst_first = (*FAILED_CONCLUSIONS, "cancelled", "success", *filter(None, conclusions))
    run.status = COMPLETED if all(job.finished for job in jobs) else "in_progress"
    run.conclusion = (
        next((conclusion for conclusion in worst_first if conclusion in conclusions), None) if run.finished else None
    )
    run.attempt = max((job.attempt for job in jobs), default=1)
    run.updated_at = max([run.created_at, *(job.completed_at for job in jobs if job.completed_at)])
    run.listed_version = run.version
    run.save()
