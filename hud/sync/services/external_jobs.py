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
from hud.sync.services.commits import store_commits
from hud.sync.services.jobs import PROGRESS_FIELDS, lanes_for, new_job
from hud.sync.services.local_repositories import add_to_trunk, record_pull
from hud.sync.services.pulls import pull_work_for
from hud.sync.services.runs import commit_work
from ingest.parsers import jenkins_names
from ingest.parsers.job_names import parse_job_name
from ingest.parsers.text import storable
from ingest.records.ci import COMPLETED, CommitRecord, JobRecord, Origin
from ingest.records.external import ExternalJob, ExternalRun

MIN_ID = 1 - 2**53
MAX_LINKS = 10
TARGET_FIELDS = ["sha", "branch", "origin", "pull"]
JOB_FIELDS = [*PROGRESS_FIELDS, "name", "lane_id", "shard", "num_shards", "created_at"]


def stable_id(repository: Repository, *key: object) -> int:
    return -1 - int(digest_of(repository.slug, *key)[:13], 16)


def external_job_id(repository: Repository, run_key: str, job_key: str = "", attempt: int = 1) -> int:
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
    """A Jenkins build that a comment tells of. Its links say which, so it is one job with what Jenkins's API gives."""
    build = next(filter(None, (jenkins_names.parse_build_url(url) for _, url in links)), None)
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
    """Safe to repeat. Returns the record's jobs, or none where a comment tells of a build that is known better."""
    # Two shards of one run can arrive at once, before there is a row to lock.
    Repository.objects.select_for_update(no_key=True).get(pk=repository.pk)
    source = _source(repository, record)
    run = source.run
    outranked = record.secondhand and not source.secondhand
    # Jenkins may name a merge commit of its own making, where a comment names the pull request's head.
    if record.sha and (record.secondhand or not run.sha):
        _retarget(repository, run, record)
    if outranked:
        jobs = []
        _finish_from_comment(repository, record)
    else:
        if source.secondhand and not record.secondhand:
            run.created_at, run.title, source.secondhand = record.created_at, storable(record.title), False
        jobs = _store_jobs(repository, run, record)
    links = {url: label for label, url in (*source.links, *record.links) if url.startswith(("http://", "https://"))}
    source.links = [[storable(label), storable(url)] for url, label in links.items()][:MAX_LINKS]
    source.save()
    _update_run_from_jobs(run)
    signals.runs_changed.send(repository=repository, shas=[run.sha])
    return jobs


@transaction.atomic
def abandon_run(repository: Repository, key: str) -> None:
    """Its CI no longer has it, so what had not ended never will."""
    for run in Run.objects.filter(source__repository=repository, source__digest=digest_of(key)):
        run.jobs.exclude(status=COMPLETED).update(status=COMPLETED, conclusion=STALE)
        _update_run_from_jobs(run)
        signals.runs_changed.send(repository=repository, shas=[run.sha])


def _source(repository: Repository, record: ExternalRun) -> RunSource:
    key = {"repository": repository, "digest": digest_of(record.key)}
    source = RunSource.objects.select_related("run").filter(**key).first()
    if source:
        return source
    # Like GitHub's, run ids rise with time, which is how the newer of two runs on a commit is told.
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


def _retarget(repository: Repository, run: Run, record: ExternalRun) -> None:
    if (run.sha, run.pull) == (record.sha, record.pull):
        return
    on_branch = Origin.TRUNK if repository.is_trunk(record.branch) else Origin.BRANCH
    run.origin = record.origin or (Origin.PULL if record.pull else on_branch)
    run.sha, run.branch, run.pull = record.sha, storable(record.branch), record.pull
    pulls = PullRequest.objects.filter(repository=repository, number=record.pull or 0)
    run.from_fork = not repository.local and pulls.exclude(head_repository__iexact=repository.full_name).exists()
    run.jobs.update(**{name: getattr(run, name) for name in TARGET_FIELDS})
    signals.jobs_changed.send(
        repository=repository, job_ids=list(run.jobs.filter(status=COMPLETED).values_list("id", flat=True))
    )
    store_commits(repository, [record.commit or CommitRecord(record.sha, "", "", record.created_at)])
    if repository.local and run.origin == Origin.TRUNK:
        add_to_trunk(repository, run.branch, run.sha)
    elif repository.local and run.pull:
        record_pull(repository, run, run.pull, record.target, record.merge_base)
    queue.requeue(filter(None, [pull_work_for(repository, run), *commit_work(repository, [run])]))


def _finish_from_comment(repository: Repository, record: ExternalRun) -> None:
    """Jenkins may have gone out of reach while the build ran."""
    for job in record.jobs:
        key = external_job_id(repository, record.key, job.key)
        failed = job.conclusion in FAILED_CONCLUSIONS
        ending = {"status": COMPLETED, "conclusion": job.conclusion, "failed": failed, "completed_at": job.completed_at}
        if Job.objects.filter(pk=key).exclude(status=COMPLETED).update(**ending):
            signals.jobs_changed.send(repository=repository, job_ids=[key])


def _store_jobs(repository: Repository, run: Run, record: ExternalRun) -> list[Job]:
    given = {external_job_id(repository, record.key, job.key, job.attempt): job for job in record.jobs}
    names = {key: parse_job_name(job.name, conventions()) for key, job in given.items()}
    lanes = lanes_for(repository, run.workflow, names)
    known = run.jobs.in_bulk()
    jobs = []
    changed = []
    for key, item in given.items():
        job = new_job(repository, run, _as_record(key, item), names[key], lanes[key])
        job.created_at = item.queued_at or item.started_at or record.created_at
        stored = known.get(key)
        if stored is None:
            job.save(force_insert=True)
            changed.append(job)
        else:
            # A log may have named the card since.
            job.gpu = stored.gpu or job.gpu
            if not (item.queued_at or item.started_at):
                job.created_at = stored.created_at
            # Each source tells only part of a job, so what one leaves out stays as it is.
            differing = [name for name in JOB_FIELDS if getattr(job, name) not in (None, [], getattr(stored, name))]
            if differing and (job.finished or not stored.finished):
                job.save(update_fields=differing)
                stored.refresh_from_db()
                changed.append(stored)
            job = stored
        jobs.append(job)
    signals.jobs_changed.send(repository=repository, job_ids=[job.id for job in changed if job.finished])
    return jobs


def _as_record(key: int, job: ExternalJob) -> JobRecord:
    return JobRecord(
        id=key,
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
    jobs = list(run.jobs.defer("step_rows").order_by("attempt"))
    conclusions = {job.conclusion for job in {job.name: job for job in jobs}.values()}
    notable = (*FAILED_CONCLUSIONS, "cancelled", "success", *filter(None, conclusions))
    run.status = COMPLETED if all(job.finished for job in jobs) else "in_progress"
    run.conclusion = next((word for word in notable if word in conclusions), None) if run.finished else None
    run.attempt = max((job.attempt for job in jobs), default=1)
    run.updated_at = max([run.created_at, *(job.completed_at for job in jobs if job.completed_at)])
    run.listed_version = run.version
    run.save()
