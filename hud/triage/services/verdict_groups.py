"""Judges failures as work items of a few tests each, so that several workers can share a round."""

import secrets
from collections.abc import Collection, Iterator
from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone

from hud.ci.models import Failure, Job
from hud.core import signals
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.core.services.garbage_collection import fewer_collections
from hud.core.services.rollups import step_work
from hud.triage.models import Change
from hud.triage.queries.job_facts import JobFactsCache
from hud.triage.services.changes import add_changes, delete_changes, request_triage
from hud.triage.services.failure_verdicts import HISTORIES_PER_BATCH, update_failure_verdicts
from hud.triage.services.fleet import with_usual_errors
from hud.triage.services.job_verdicts import update_job_verdicts
from hud.triage.services.pacing import request_incidents, round_step

FAILURES_PER_GROUP = 3000
JOBS_PER_GROUP = 500
MAX_WAITING_JOBS = 20
MAX_WAITING_FAILURES = 1000
"""Judging a job by itself reads its tests' histories once more, so jobs with more failures are left to the groups."""


def jobs_to_judge_first(repository: Repository, among: Q) -> list[int]:
    """Return the ids of a few failed jobs without a verdict: those with the fewest failures, then the newest.

    A job with the usual error of a suspect host or pool is left out, since the host review is about to excuse it.
    """
    waiting = Job.objects.filter(among, repository=repository, failed=True, judgement=None)
    counted = waiting.exclude(with_usual_errors(repository)).annotate(size=Count("failures"))
    job_ids = []
    room = MAX_WAITING_FAILURES
    for job_id, size in counted.order_by("size", "-created_at").values_list("id", "size")[:MAX_WAITING_JOBS]:
        room -= size
        if room >= 0:
            job_ids.append(job_id)
    return job_ids


@fewer_collections()
def judge_waiting_jobs(repository: Repository, among: Q) -> None:
    """Give a few jobs their verdicts ahead of the round, and leave what they change for others to it.

    The caller must see to that round.
    """
    job_ids = jobs_to_judge_first(repository, among)
    if job_ids:
        jobs = JobFactsCache(repository)
        update_failure_verdicts(jobs, Failure.objects.filter(job_id__in=job_ids).values_list("id", flat=True), job_ids)
        # A round that ran meanwhile could not see these verdicts, so the next must confirm them.
        add_changes(repository, Change.Kind.VERDICT, job_ids)
        update_job_verdicts(repository, job_ids, jobs)


def judge_commit(work: Work) -> None:
    """Judge the jobs that a comment waits for. The work item's key is the SHA of their commit."""
    judge_waiting_jobs(work.repository, Q(sha=work.key))
    request_triage(work.repository)


def restart_running_groups(repository: Repository) -> None:
    """Make the groups that are being judged run again, since they may have read their evidence before it changed."""
    running = Work.objects.filter(repository=repository, kind=WorkKind.VERDICTS, leased_until__isnull=False)
    running.update(stamp=secrets.randbits(63))


def queue_verdict_groups(repository: Repository, failure_ids: Collection[int], job_ids: Collection[int]) -> None:
    """Queue the failures that are not queued yet, in groups, and after them the jobs that need a new verdict."""
    queued = Work.objects.filter(repository=repository, kind=WorkKind.VERDICTS, error="")
    unqueued = set(failure_ids).difference(*queued.values_list("payload__failures", flat=True))
    groups = [{"failures": ids, "jobs": []} for ids in _groups_of_tests(unqueued)]
    if len(groups) == 1 and len(job_ids) <= JOBS_PER_GROUP:
        groups[0]["jobs"] = sorted(job_ids)
    else:
        groups += [{"failures": [], "jobs": ids} for ids in batches(sorted(job_ids), JOBS_PER_GROUP)]
    now = timezone.now()
    work = [step_work(repository, WorkKind.VERDICTS, secrets.token_hex(8), payload=group) for group in groups]
    for item in work:
        # The newest goes first, so this puts jobs after all failures.
        item.happened_at = now if item.payload["failures"] else now - timedelta(hours=1)
    queue.enqueue(work)


def _groups_of_tests(failure_ids: Collection[int]) -> Iterator[list[int]]:
    """Split failures into groups of neighbouring tests. A test is in only one, so its history is read once."""
    histories: dict[tuple[str, str], list[int]] = {}
    for ids in batches(failure_ids):
        for failure_id, test, digest in (
            Failure.objects.filter(id__in=ids).order_by().values_list("id", "test", "digest")
        ):
            histories.setdefault((test, "") if test else ("", digest), []).append(failure_id)
    for keys in batches(sorted(histories), HISTORIES_PER_BATCH):
        group: list[int] = []
        for key in keys:
            if len(group) >= FAILURES_PER_GROUP:
                yield group
                group = []
            group += histories[key]
        yield group


@fewer_collections()
def judge_group(work: Work) -> None:
    """Judge the work item's failures; then its jobs, and all others whose failures have new verdicts."""
    repository = work.repository
    with round_step(work):
        jobs = JobFactsCache(repository)
        update_failure_verdicts(jobs, work.payload["failures"], work.payload["jobs"])
        changes = list(Change.objects.filter(repository=repository, kind=Change.Kind.JOB_VERDICT))
        job_ids = {*work.payload["jobs"], *(int(change.key) for change in changes)}
        # The group that judges a job's last failure gives the job its verdict.
        update_job_verdicts(repository, job_ids - _with_unjudged_failures(job_ids), jobs)
        signals.jobs_judged.send(repository=repository, job_ids=job_ids)
        delete_changes(changes)
        request_incidents(repository)


def _with_unjudged_failures(job_ids: Collection[int]) -> set[int]:
    unjudged = Failure.objects.filter(recovered=False, judgement=None).order_by().values_list("job_id", flat=True)
    return {job_id for batch in batches(job_ids) for job_id in unjudged.filter(job_id__in=batch).distinct()}
