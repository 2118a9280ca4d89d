"""Keeps the bot to one comment of each kind: its work item's lease, and a search before anything is posted."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from hud.bot.models import PullThread
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.services.leases import LeaseLostError, renew_current_lease, renewing_lease
from hud.github.services.budget import budget_of
from hud.github.services.client import app_login, github_for
from hud.github.services.pacing import paced_write
from ingest.sources.errors import TemporaryError
from ingest.sources.github_pulls import GitHubPulls
from ingest.sources.github_writing import Json


class BusyError(TemporaryError):
    """Another worker has the lease of the pull request's comment."""

    def __init__(self) -> None:
        super().__init__("another worker is writing to this pull request")


def writer_for(repository: Repository) -> GitHubPulls:
    """Return the client that writes to the repository on GitHub, at the pace that GitHub allows."""
    return GitHubPulls(github_for(repository), functools.partial(paced_write, budget_of(repository.installation)))


def bot_login(repository: Repository) -> str:
    """Return the GitHub login that the bot writes as: the App's, or that of the token's owner."""
    return app_login(repository) or writer_for(repository).token_login()


def find_bot_comment(
    repository: Repository, number: int, marker: str, since: datetime | None = None, known_id: int | None = None
) -> Json | None:
    """Return the bot's comment on a pull request that starts with `marker`, or None.

    Anyone can copy the marker, so the author must be ours too. A quotation does not start with it.
    """
    comments = writer_for(repository).comments(number, since)
    marked = [comment for comment in comments if (comment.get("body") or "").startswith(marker)]
    # It stays ours when the token changes hands, or an App takes over.
    known = next((comment for comment in marked if comment["id"] == known_id), None)
    if known:
        return known
    login = bot_login(repository).lower() if marked else ""
    return next((item for item in marked if (item.get("user") or {}).get("login", "").lower() == login), None)


def thread_of(repository: Repository, number: int) -> PullThread:
    """Return the pull request's `PullThread`, creating it if there is none."""
    return PullThread.objects.get_or_create(repository=repository, number=number)[0]


@contextmanager
def locked_thread(repository: Repository, number: int) -> Iterator[PullThread]:
    """Lease the work item that writes to the pull request, from outside a worker, and yield its thread.

    Raise BusyError if a worker has the lease, or takes it over.
    """
    with queue.borrowed(queue.new_work(repository, WorkKind.COMMENT, number, Priority.BOT)) as work:
        if work is None:
            raise BusyError
        try:
            with renewing_lease(work):
                yield thread_of(repository, number)
        except LeaseLostError as error:
            raise BusyError from error


def renew_lock(thread: PullThread) -> None:
    """Renew the lease, just before a write to the thread. Raise BusyError if another worker has taken over."""
    try:
        renew_current_lease()
    except LeaseLostError as error:
        raise BusyError from error


def save_thread(thread: PullThread, **changes: object) -> None:
    """Set these fields on the thread and in the database, leaving the others alone."""
    PullThread.objects.filter(pk=thread.pk).update(**changes)
    for name, value in changes.items():
        setattr(thread, name, value)
