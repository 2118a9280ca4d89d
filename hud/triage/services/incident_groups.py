"""Ends a round by updating its incidents, as work items of a few problems each if there are many."""

import secrets
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from hud.core import signals
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.core.services.garbage_collection import fewer_collections
from hud.core.services.rollups import step_work
from hud.triage.models import Change
from hud.triage.queries.job_facts import JobFactsCache, newest_finished_time
from hud.triage.services.cached_lists import request_cached_lists
from hud.triage.services.changes import CHANGES_PER_ROUND, TRIAGE_KEY, delete_changes
from hud.triage.services.incident_endings import mark_touched_incidents, update_flake_resolutions
from hud.triage.services.incident_merges import promote_open_parts
from hud.triage.services.incidents import PROBLEMS_PER_BATCH, regroup_problems, withdraw_left_overs
from hud.triage.services.pacing import end_round, paused, request_incidents, round_step

EARLIER_STEPS = (WorkKind.HOSTS, WorkKind.VERDICTS, WorkKind.FILE_DAYS, WorkKind.INCIDENTS)
RECHECK_AFTER = timedelta(seconds=0.5)
MAX_RETRY_WAIT = timedelta(seconds=10)
"""Incidents do not wait longer than this for a step that has failed."""


@fewer_collections()
def plan_incidents(work: Work) -> None:
    """Update the incidents of the marked problems, or queue them in groups, once the round's earlier steps are done.

    It waits for its own groups too, so a problem has one writer at a time.
    """
    repository = work.repository
    pending = Change.objects.filter(repository=repository)
    # Read first: a later row may come with steps that the check below does not see.
    last_id = pending.aggregate(last=Max("id", default=0))["last"]
    with round_step(work):
        if _must_wait(repository):
            queue.postpone(work, RECHECK_AFTER)
            return
        withdraw_left_overs(repository)
        jobs = JobFactsCache(repository)
        newest = newest_finished_time(repository)
        changes = list(pending.filter(kind=Change.Kind.RESOLUTION, id__lte=last_id).order_by("id")[:CHANGES_PER_ROUND])
        changed = jobs.of({int(change.key) for change in changes})
        if changed and newest:
            mark_touched_incidents(repository, changed, newest)
            update_flake_resolutions(repository, changed, newest)
        delete_changes(changes)
        if len(changes) == CHANGES_PER_ROUND:
            request_incidents(repository)
            return
        if not _update_or_queue(jobs, newest):
            return
        promote_open_parts(repository)
        request_cached_lists(repository)
    end_round(repository)
    signals.round_finished.send(repository=repository)


def _must_wait(repository: Repository) -> bool:
    """Return whether a round is being planned, or has an earlier step that is running or due."""
    now = timezone.now()
    earlier = Q(kind__in=EARLIER_STEPS, set_aside=False, due_at__lte=now + MAX_RETRY_WAIT)
    planning = Q(kind=WorkKind.TRIAGE, key=TRIAGE_KEY, leased_until__gte=now, error="")
    return Work.objects.filter(earlier | planning, repository=repository).exclude(paused()).exists()


def _update_or_queue(jobs: JobFactsCache, newest: datetime | None) -> bool:
    """Update the incidents of the marked problems and return True; or, if they are many, queue them in groups."""
    repository = jobs.repository
    changes = list(Change.objects.filter(repository=repository, kind=Change.Kind.PROBLEM))
    by_problem = group_by(changes, lambda change: change.key)
    times = {problem: [change.at for change in marks if change.at] for problem, marks in by_problem.items()}
    if len(times) <= PROBLEMS_PER_BATCH:
        if newest:
            regroup_problems(jobs, times, newest)
            withdraw_left_overs(repository)
        delete_changes(changes)
        return True
    spans = {problem: [min(at).isoformat(), max(at).isoformat()] for problem, at in times.items()}
    groups = [dict(group) for group in batches(sorted(spans.items()), PROBLEMS_PER_BATCH)]
    with transaction.atomic():
        queue.enqueue(
            step_work(repository, WorkKind.INCIDENTS, secrets.token_hex(8), payload=group) for group in groups
        )
        delete_changes(changes)
    return False


@fewer_collections()
def update_incident_group(work: Work) -> None:
    """Update the incidents of the problems in the work item's payload, which has the changed period of each."""
    repository = work.repository
    with round_step(work):
        newest = newest_finished_time(repository)
        times = {problem: [datetime.fromisoformat(at) for at in span] for problem, span in work.payload.items()}
        if newest:
            regroup_problems(JobFactsCache(repository), times, newest)
        request_incidents(repository)
