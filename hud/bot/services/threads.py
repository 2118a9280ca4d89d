"""Keeps the bot to one comment of each kind: a lock on the pull request, and a search before anything is posted."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from hud.bot.models import PullThread
from hud.core.models import Repository
from hud.github.services.budget import budget_of
from hud.github.services.client import app_login, github_for
from hud.github.services.pacing import paced_write
from ingest.sources.errors import TemporaryError
from ingest.sources.github_writing import GitHubWriter, Json

LOCK_TIMEOUT = timedelta(seconds=30)
"""Longer than GitHub lets a request take, and short enough to wait out after a crash."""


class BusyError(TemporaryError):
    """Another worker holds the pull request's lock."""

    def __init__(self) -> None:
        super().__init__("another worker is writing to this pull request")


def writer_for(repository: Repository) -> GitHubWriter:
    """Return the client that writes to the repository on GitHub, at the pace that GitHub allows."""
    return GitHubWriter(github_for(repository), functools.partial(paced_write, budget_of(repository.installation)))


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
    """Hold the pull request's lock, and yield its thread. Raise BusyError if another worker holds it."""
    thread = thread_of(repository, number)
    now = timezone.now()
    free = PullThread.objects.filter(Q(locked_until=None) | Q(locked_until__lt=now), pk=thread.pk)
    if not free.update(locked_until=now + LOCK_TIMEOUT):
        raise BusyError
    thread.refresh_from_db()
    try:
        yield thread
    finally:
        _still_held(thread).update(locked_until=None)


def renew_lock(thread: PullThread) -> None:
    """Extend the lock, just before a write. Raise BusyError if it expired and another worker has taken over."""
    until = timezone.now() + LOCK_TIMEOUT
    if not _still_held(thread).update(locked_until=until):
        raise BusyError
    thread.locked_until = until


def save_thread(thread: PullThread, **changes: object) -> None:
    """Set these fields on the thread and in the database, leaving the others alone."""
    PullThread.objects.filter(pk=thread.pk).update(**changes)
    for name, value in changes.items():
        setattr(thread, name, value)


def _still_held(thread: PullThread) -> QuerySet[PullThread]:
    """Select the thread's row, unless its lock has passed to another worker."""
    return PullThread.objects.filter(pk=thread.pk, locked_until=thread.locked_until)
