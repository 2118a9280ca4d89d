"""Keeps repositories current: each poll decides which lists to read."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hud.core import signals
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.services.client import github_for
from hud.github.services.installations import locate_installation
from hud.sync.services.runs import listing_work
from hud.sync.services.trunk import change_default_branch
from hud.sync.services.visibility import fetch_repository
from hud.sync.services.workflows import store_workflows

POLL_INTERVAL = timedelta(minutes=2)
OVERLAP = timedelta(minutes=10)
RESCAN_INTERVALS = {1: timedelta(minutes=15), 7: timedelta(hours=3), 30: timedelta(days=1)}
"""How often the runs of the last N days are listed again. A re-run, allowed for 30 days, does not rise in the list."""


def poll_work(repository: Repository, since: datetime | None = None) -> Work:
    """Return the work item that polls for what is new or, with `since`, lists everything from then on."""
    if since:
        return queue.new_work(repository, WorkKind.POLL, "all", Priority.LISTING, payload={"since": since.isoformat()})
    return queue.new_work(repository, WorkKind.POLL, "new", Priority.LISTING, payload={})


def schedule_polls() -> None:
    """Queue a poll of each repository that is due. The conditional update lets only one process queue it."""
    now = timezone.now()
    due = Repository.objects.filter(Q(next_poll_at=None) | Q(next_poll_at__lte=now))
    for repository in due:
        with transaction.atomic():
            if due.filter(pk=repository.pk).update(next_poll_at=now + POLL_INTERVAL):
                queue.requeue([poll_work(repository)])


def poll_repository(work: Work) -> None:
    """Refresh the repository's details from GitHub, and queue listings of its runs, commits, pulls and issues."""
    locate_installation(work.repository)
    repository = work.repository
    now = timezone.now()
    record = fetch_repository(repository)
    # Saved at once, so that a repository that has become private is hidden even if the rest fails.
    Repository.objects.filter(pk=repository.pk).update(
        full_name=record.full_name,
        private=record.private,
        html_url=record.html_url,
        fork_of=record.fork_of,
    )
    change_default_branch(repository, record.default_branch)
    workflows = github_for(repository).workflows()
    store_workflows(repository, workflows)
    in_scope = [workflow.id for workflow in workflows if repository.scope.has_workflow(workflow.name, workflow.file)]
    with transaction.atomic():
        since = _list_since(repository, work, now)
        # With no filter on workflows, one listing covers them all.
        workflow_ids = in_scope if repository.workflows else [None]
        queue.enqueue(listing_work(repository, workflow_id, since) for workflow_id in workflow_ids)
        queue.requeue(
            [
                queue.new_work(repository, WorkKind.COMMITS, record.default_branch, Priority.LISTING),
                queue.new_work(repository, WorkKind.PULLS, "", Priority.PULL),
                queue.new_work(repository, WorkKind.ISSUES, "", Priority.PULL),
            ]
        )
        signals.repository_polled.send(repository=repository)
        repository.polled_at = now
        repository.next_poll_at = now + POLL_INTERVAL
        repository.save(update_fields=["polled_at", "next_poll_at", "swept_at"])


def _list_since(repository: Repository, work: Work, now: datetime) -> datetime:
    """Return how far back this poll lists runs, and record the due rescans in `repository.swept_at`.

    It also takes over dead-lettered listings, so that they leave no gap.
    """
    starts = [repository.polled_at - OVERLAP if repository.polled_at else repository.since]
    abandoned = Work.objects.filter(repository=repository, kind=WorkKind.RUNS, set_aside=True)
    starts += [datetime.fromisoformat(item.payload["since"]) for item in (work, *abandoned) if item.payload]
    abandoned.delete()
    for days, interval in RESCAN_INTERVALS.items():
        if now.timestamp() - repository.swept_at.get(str(days), 0) >= interval.total_seconds():
            repository.swept_at[str(days)] = now.timestamp()
            starts.append(now - timedelta(days=days))
    return max(min(starts), repository.since)
