"""One round of triage: takes the pending `Change` rows, and updates every verdict and incident that they touch.

A row is deleted only after what follows from it is stored or marked, so a round can be cut off anywhere.
"""

import time
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from hud.ci.models import Job
from hud.ci.queries.results import pruned_until
from hud.core import signals
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.core.services.garbage_collection import fewer_collections
from hud.triage.models import Change, Incident
from hud.triage.queries.job_facts import JobFactsCache
from hud.triage.services.affected import find_affected_verdicts, save_judged_failures
from hud.triage.services.branch_history import mark_jobs_after_new_commits
from hud.triage.services.cached_lists import request_cached_lists
from hud.triage.services.changes import (
    LOWEST_PRIORITY,
    MIN_WAIT,
    PRIORITIZE_KEY,
    TRIAGE_KEY,
    prioritize_triage_work,
    request_triage,
)
from hud.triage.services.failure_verdicts import update_failure_verdicts
from hud.triage.services.fleet import update_fleet
from hud.triage.services.incident_endings import mark_touched_incidents, update_flake_resolutions
from hud.triage.services.incidents import update_incidents
from hud.triage.services.job_verdicts import update_job_verdicts
from hud.triage.services.rollups import update_rollups

CHANGES_PER_ROUND = 20_000
PAUSE_PER_SECOND = 30
"""Between rounds in a backfill, which holds triage to a small share of the time however long the backfill gets."""
Kind = Change.Kind


def triage_repository(work: Work) -> None:
    """Run one triage round and schedule the next; or, if `work` is the timer, raise the round's priority.

    A repository has one work item for its rounds, so only one worker at a time does them.
    """
    repository = work.repository
    triage_work = Work.objects.filter(repository=repository, kind=WorkKind.TRIAGE)
    if work.key == PRIORITIZE_KEY:
        triage_work.filter(key=TRIAGE_KEY).update(priority=Priority.LISTING)
        return
    # Asked first, since a round queues work of its own.
    busy = queue.due_work(timezone.now()).exclude(kind=WorkKind.TRIAGE).exists()
    began = time.monotonic()
    run_triage_round(repository)
    signals.round_finished.send(repository=repository)
    pause = max(MIN_WAIT, timedelta(seconds=PAUSE_PER_SECOND * (time.monotonic() - began)))
    triage_work.filter(key=TRIAGE_KEY).update(priority=LOWEST_PRIORITY)
    triage_work.filter(key=PRIORITIZE_KEY).delete()
    if busy:
        queue.requeue([prioritize_triage_work(repository, pause)])
    if Change.objects.filter(repository=repository).exists():
        request_triage(repository)


@fewer_collections()
def run_triage_round(repository: Repository) -> None:
    """Process a repository's pending changes: rebuilds, then branches, then jobs, then incidents."""
    pending = Change.objects.filter(repository=repository)
    rebuilds = list(pending.filter(kind=Kind.EVERYTHING))
    if rebuilds:
        _mark_everything(repository)
        _delete(rebuilds)
    for branch, changes in group_by(pending.filter(kind=Kind.TRUNK), lambda change: change.key).items():
        mark_jobs_after_new_commits(repository, branch)
        _delete(changes)
    finished = Job.objects.filter(repository=repository).finished()
    newest = finished.order_by("-created_at").values_list("created_at", flat=True).first()
    jobs = JobFactsCache(repository)
    changes = list(pending.filter(kind__in=(Kind.JOB, Kind.REBUILD, Kind.VERDICT)).order_by("-id")[:CHANGES_PER_ROUND])
    if changes:
        _judge(jobs, changes, newest)
    problems = list(pending.filter(kind=Kind.PROBLEM))
    if newest:
        by_problem = group_by(problems, lambda change: change.key)
        times = {problem: [change.at for change in group if change.at] for problem, group in by_problem.items()}
        update_incidents(jobs, times, newest)
    _delete(problems)
    request_cached_lists(repository)


def _judge(jobs: JobFactsCache, changes: list[Change], newest: datetime | None) -> None:
    """Update the rollups, fleet findings and verdicts for the changed jobs, then delete their `Change` rows."""
    repository = jobs.repository
    ingested = jobs.of(_job_ids(changes, Kind.JOB, Kind.REBUILD))
    update_rollups(repository, [job.id for job in ingested])
    signals.jobs_ingested.send(repository=repository, job_ids=[job.id for job in ingested])
    changes += update_fleet(repository, ingested)
    changed = jobs.of(_job_ids(changes, Kind.JOB, Kind.REBUILD))
    affected = find_affected_verdicts(repository, changed, _job_ids(changes, Kind.JOB), _job_ids(changes, Kind.VERDICT))
    changes += update_failure_verdicts(jobs, affected.failures, {job.id for job in changed})
    update_job_verdicts(repository, affected.jobs | _job_ids(changes, Kind.VERDICT), jobs)
    if changed and newest:
        mark_touched_incidents(repository, changed, newest)
        update_flake_resolutions(repository, changed, newest)
    signals.jobs_judged.send(repository=repository, job_ids=affected.jobs | _job_ids(changes, *Kind))
    save_judged_failures(affected.footprints)
    _delete(changes)


def _mark_everything(repository: Repository) -> None:
    """Mark every job and incident that has not been pruned. The oldest go first, since a round takes the latest."""
    since = pruned_until(repository)
    jobs = Job.objects.filter(repository=repository, created_at__gt=since).finished().order_by("created_at")
    for batch in batches(jobs.values_list("id", flat=True)):
        Change.objects.bulk_create(Change(repository=repository, kind=Kind.REBUILD, key=str(key)) for key in batch)
    incidents = Incident.objects.filter(repository=repository, withdrawn=False, last_seen__gt=since)
    Change.objects.bulk_create(
        Change(repository=repository, kind=Kind.PROBLEM, key=key, at=at)
        for key, at in incidents.values_list("problem", "problem_from")
    )


def _job_ids(changes: Sequence[Change], *kinds: Kind) -> set[int]:
    """Return the ids of the jobs that changes of these kinds name."""
    return {int(change.key) for change in changes if change.kind in kinds}


def _delete(changes: Iterable[Change]) -> None:
    for batch in batches(change.id for change in changes):
        Change.objects.filter(id__in=batch).delete()
