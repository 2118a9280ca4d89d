"""A round of triage: takes the pending `Change` rows, and splits what follows from them into work items.

A row is deleted only after what follows from it is stored or queued, so a round can be cut off anywhere.
"""

from collections.abc import Collection, Sequence

from django.db.models import Max, Min, Q

from hud.ci.models import Job
from hud.ci.queries.results import pruned_until
from hud.core import signals
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository, Work
from hud.core.models.work import LOWEST_PRIORITY, ROUND_STEPS, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.core.services.garbage_collection import fewer_collections
from hud.core.services.leases import renewing_lease
from hud.features import registered
from hud.triage.analysis.facts import DAY, JobFacts
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import Change, FailureVerdict, Incident
from hud.triage.queries.job_facts import JobFactsCache, newest_finished_time
from hud.triage.services.affected import find_affected_verdicts, save_judged_failures
from hud.triage.services.branch_history import mark_jobs_after_new_commits
from hud.triage.services.changes import (
    CHANGES_PER_ROUND,
    PRIORITIZE_KEY,
    TRIAGE_KEY,
    add_changes,
    delete_changes,
    request_triage,
)
from hud.triage.services.fleet import mark_weeks_stale
from hud.triage.services.pacing import end_pauses, prioritize_round, request_incidents, round_step
from hud.triage.services.rollups import mark_file_days_stale
from hud.triage.services.verdict_groups import judge_waiting_jobs, queue_verdict_groups, restart_running_groups

Kind = Change.Kind
OF_JOBS = (Kind.JOB, Kind.BLAME, Kind.REBUILD, Kind.VERDICT)
PLANNED_KINDS = (Kind.EVERYTHING, Kind.TRUNK, *OF_JOBS)
NOT_AWAITED = (WorkKind.LANES, WorkKind.KEPT_LISTS)


def triage_repository(work: Work) -> None:
    """Judge the newest failed jobs, and plan a round; or, if `work` is the timer, raise the round's priority.

    A repository has one work item for this, so only one worker at a time plans its rounds.
    """
    repository = work.repository
    if work.key == PRIORITIZE_KEY:
        prioritize_round(repository)
        return
    with round_step(work):
        newest = newest_finished_time(repository)
        if newest:
            judge_waiting_jobs(repository, Q(created_at__gt=newest - DAY))
        _plan_round(repository)
    Work.objects.filter(repository=repository, kind=WorkKind.TRIAGE, key=TRIAGE_KEY).update(priority=LOWEST_PRIORITY)
    if _has_changes(repository):
        request_triage(repository)


def run_triage_round(repository: Repository) -> None:
    """Update all of a repository's verdicts, incidents and daily rollups in this process, as the workers would."""
    handlers = {kind: handler for feature in registered("tasks", "HANDLERS") for kind, handler in feature.items()}
    steps = Q(repository=repository, kind__in=ROUND_STEPS) & ~Q(kind__in=NOT_AWAITED)
    _plan_round(repository)
    while work := queue.claim(steps) or (end_pauses(steps) and queue.claim(steps)):
        try:
            with renewing_lease(work):
                handlers[work.kind](work)
        except BaseException:
            queue.release(work)
            raise
        queue.finish(work)
        while _has_changes(repository):
            _plan_round(repository)


def _has_changes(repository: Repository) -> bool:
    return Change.objects.filter(repository=repository, kind__in=PLANNED_KINDS).exists()


@fewer_collections()
def _plan_round(repository: Repository) -> None:
    """Turn a repository's pending changes into work items: rebuilds, then branches, then jobs."""
    pending = Change.objects.filter(repository=repository)
    rebuilds = list(pending.filter(kind=Kind.EVERYTHING))
    if rebuilds:
        _mark_everything(repository)
        delete_changes(rebuilds)
    for branch, changes in group_by(pending.filter(kind=Kind.TRUNK), lambda change: change.key).items():
        mark_jobs_after_new_commits(repository, branch)
        delete_changes(changes)
    changes = list(pending.filter(kind__in=OF_JOBS).order_by("-id")[:CHANGES_PER_ROUND])
    if changes:
        _plan_jobs(JobFactsCache(repository), changes)
        delete_changes(changes)
    request_incidents(repository)


def _plan_jobs(jobs: JobFactsCache, changes: Sequence[Change]) -> None:
    """Queue the rollups, host reviews and verdicts that the changed jobs touch, and mark their incidents."""
    repository = jobs.repository
    ingested = jobs.of(_job_ids(changes, Kind.JOB, Kind.REBUILD))
    mark_weeks_stale(repository, ingested)
    mark_file_days_stale(repository, [job.id for job in ingested])
    signals.jobs_ingested.send(repository=repository, job_ids=[job.id for job in ingested])

    changed = jobs.of(_job_ids(changes, Kind.JOB, Kind.BLAME, Kind.REBUILD))
    news = _job_ids(changes, Kind.JOB, Kind.BLAME)
    restart_running_groups(repository)
    affected = find_affected_verdicts(repository, changed, news, _job_ids(changes, Kind.VERDICT))
    queue_verdict_groups(repository, affected.failures, affected.jobs)
    signals.jobs_judged.send(repository=repository, job_ids=_job_ids(changes, *OF_JOBS) - affected.jobs)
    _mark_problems(repository, changed)
    add_changes(repository, Kind.RESOLUTION, news)
    save_judged_failures(affected.footprints)


def _mark_problems(repository: Repository, changed: Collection[JobFacts]) -> None:
    """Mark the problems whose failures are in the changed jobs, or began after a pass in one.

    Their incidents show facts of those jobs, so they can change even if no verdict does.
    """
    # Without the repository, which the jobs imply, so that the database goes by the indexes of jobs.
    verdicts = FailureVerdict.objects.filter(problem_at__isnull=False)
    for batch in batches(changed):
        selections = [
            verdicts.filter(failure__job_id__in=[job.id for job in batch]),
            verdicts.filter(
                good_job__in=[job.id for job in batch if job.on_trunk],
                problem__startswith=f"{IncidentKind.REGRESSION}:",
            ),
        ]
        Change.objects.bulk_create(
            Change(repository=repository, kind=Kind.PROBLEM, key=problem, at=at)
            for selection in selections
            for problem, *span in selection.values_list("problem").annotate(Min("problem_at"), Max("problem_at"))
            for at in set(span)
        )


def _mark_everything(repository: Repository) -> None:
    """Mark every job and incident that has not been pruned. The oldest go first, since a round takes the latest."""
    since = pruned_until(repository)
    jobs = Job.objects.filter(repository=repository, created_at__gt=since).finished().order_by("created_at")
    add_changes(repository, Kind.REBUILD, jobs.values_list("id", flat=True))
    incidents = Incident.objects.filter(repository=repository, withdrawn=False, last_seen__gt=since)
    Change.objects.bulk_create(
        Change(repository=repository, kind=Kind.PROBLEM, key=key, at=at)
        for key, at in incidents.values_list("problem", "problem_from")
    )


def _job_ids(changes: Sequence[Change], *kinds: Kind) -> set[int]:
    """Return the ids of the jobs that changes of these kinds name."""
    return {int(change.key) for change in changes if change.kind in kinds}
