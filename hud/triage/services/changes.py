"""Records that facts have changed, for the next triage round. It runs inside ingest's transactions, so it is cheap."""

import secrets
from collections.abc import Collection, Iterable
from datetime import timedelta

from hud.core import signals
from hud.core.models import Repository, Work
from hud.core.models.work import LOWEST_PRIORITY, Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.triage.models import Change, JobVerdict

TRIAGE_KEY = "changes"
PRIORITIZE_KEY = "hurry"
CHANGES_PER_ROUND = 20_000
MIN_WAIT = timedelta(seconds=10)


def jobs_changed(repository: Repository, job_ids: Collection[int]) -> None:
    """Mark jobs for triage because they finished, or gained results, failures, an environment or a pull request."""
    if job_ids:
        # Until it is judged again the job counts as unknown, so an old excuse cannot cover a new failure.
        JobVerdict.objects.filter(job_id__in=job_ids, overruled=False).delete()
        mark_for_triage(repository, Change.Kind.JOB, job_ids)
        signals.verdicts_changed.send(repository=repository, job_ids=job_ids)


def trunk_changed(repository: Repository, branch: str) -> None:
    """Mark a branch for triage because it has new commits, or some of them have gained their files."""
    mark_for_triage(repository, Change.Kind.TRUNK, [branch])


def request_reanalysis(repository: Repository) -> None:
    """Ask for all of a repository's verdicts and incidents to be recomputed."""
    mark_for_triage(repository, Change.Kind.EVERYTHING, [""])


def mark_for_triage(repository: Repository, kind: Change.Kind, keys: Iterable[object]) -> None:
    """Store a pending `Change` for each key, and ask for a triage round."""
    if add_changes(repository, kind, keys):
        request_triage(repository)


def add_changes(repository: Repository, kind: Change.Kind, keys: Iterable[object]) -> bool:
    """Store a pending `Change` for each key, and return whether there was any."""
    listed = list(keys)
    for batch in batches(listed, 1000):
        Change.objects.bulk_create(Change(repository=repository, kind=kind, key=str(key)) for key in batch)
    return bool(listed)


def delete_changes(changes: Iterable[Change]) -> None:
    """Delete the changes that have been dealt with."""
    for batch in batches(change.id for change in changes):
        Change.objects.filter(id__in=batch).delete()


def request_triage(repository: Repository) -> None:
    """Queue a triage round at the lowest priority, so that a burst of changes is one batch.

    A second work item is a timer, which prioritizes the round if other work keeps coming.
    """
    requeued_fields = {"stamp": secrets.randbits(63), "set_aside": False, "error": ""}
    updated = Work.objects.filter(repository_id=repository.id, kind=WorkKind.TRIAGE).update(**requeued_fields)
    if updated == 2:  # Both the round and its timer were queued already.
        return
    triage = queue.new_work(repository, WorkKind.TRIAGE, TRIAGE_KEY, Priority.REVIEW, needs_github=False)
    triage.priority = LOWEST_PRIORITY
    # Unlike `queue.requeue`, this leaves a running timer and a raised priority as they are.
    Work.objects.bulk_create(
        [triage, prioritize_triage_work(repository, MIN_WAIT)],
        update_conflicts=True,
        unique_fields=["repository", "kind", "key"],
        update_fields=list(requeued_fields),
    )


def prioritize_triage_work(repository: Repository, delay: timedelta) -> Work:
    """Return the unsaved timer that raises the triage round's priority after `delay`."""
    return queue.new_work(
        repository, WorkKind.TRIAGE, PRIORITIZE_KEY, Priority.LISTING, delay=delay, needs_github=False
    )
