"""Stores the comments in which trusted accounts report builds and cherry-picks."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.digests import digest_of
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.services.conventions import conventions
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.releases.models import OWN_BOT, BotComment, UntrustedComment
from hud.releases.queries.branches import bot_accounts
from hud.releases.services.builds import delete_builds
from hud.releases.services.scheduling import NEW_COMMENTS, backports_changed
from hud.triage.models import Bookmark
from hud.triage.services.backtest.dr_ci import store_dr_ci_verdicts
from ingest.parsers.bot_commands import MARKER_START
from ingest.parsers.bot_comments import parse_builds, parse_cherry_picks
from ingest.parsers.dr_ci_comments import DR_CI_SECTION
from ingest.records.comments import CommentRecord
from ingest.sources.errors import SourceError
from ingest.sources.github_comments import changed_comments

CURSOR_NAME = "bots' comments"
OVERLAP = timedelta(minutes=5)
"""A change can reach GitHub's list a little after a later one."""
DELETED = ""
"""The body of a deleted comment. Its row stays, so that a late webhook does not bring it back."""
REFUSED_STATUSES = (403, 404, 410, 422)
"""The token may not read comments, or the list goes no deeper."""


def read_comments(work: Work) -> None:
    """Store one page of the comments that changed since the last reading, and queue the next page."""
    repository = work.repository
    accounts = bot_accounts(work.repository)
    delete_untrusted_comments(repository)
    if not accounts:
        return
    is_first_page = work.key == NEW_COMMENTS
    latest = _latest_change_read(repository, accounts)
    since = latest - OVERLAP if is_first_page else datetime.fromisoformat(work.payload["since"])
    page = work.payload.get("page", 1)
    github = github_for(repository)
    try:
        comments, has_more = changed_comments(github, since, page)
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        record_notices(repository, [f"Comments on Jenkins builds and cherry-picks could not all be read: {error}"])
        return
    record_notices(repository, github.unread)
    times = [comment.updated_at for comment in comments] or [latest]
    with transaction.atomic():
        store_comments(repository, comments)
        if has_more:
            key = f"page {page + 1} since {since.isoformat()}"
            payload = {"since": since.isoformat(), "page": page + 1}
            queue.enqueue(
                [queue.new_work(repository, WorkKind.COMMENTS, key, Priority.PULL, min(times), payload=payload)]
            )
        if is_first_page:
            cursor = [accounts, repository.since.isoformat(), max(latest, *times).isoformat(), _wording_digest()]
            Bookmark.write(repository, CURSOR_NAME, cursor)


def _latest_change_read(repository: Repository, accounts: list[str]) -> datetime:
    """Return the time of the latest comment change that has been read.

    Reading starts over, from `repository.since`, for another account, a longer history or other wordings.
    """
    cursor = Bookmark.read(repository, CURSOR_NAME)
    if not cursor or _wording_digest() not in cursor:
        return repository.since
    read_accounts, read_since, latest_change, _ = cursor
    covers = set(accounts) <= set(read_accounts) and datetime.fromisoformat(read_since) <= repository.since
    return datetime.fromisoformat(latest_change) if covers else repository.since


def _wording_digest() -> str:
    """Return a digest of the patterns for bots' comments."""
    patterns = (pattern for wording in vars(conventions().bots).values() for pattern in wording.patterns)
    return digest_of(*(pattern.pattern for pattern in (*patterns, DR_CI_SECTION)))


@transaction.atomic
def store_comments(repository: Repository, comments: Iterable[CommentRecord]) -> None:
    """Store the comments in which a trusted bot reports a build or a cherry-pick, and queue what follows.

    Takes anyone's comments, any number of times and in any order. Dr. CI's go to the backtest.
    """
    # Our own bot's replies are stored as it writes them.
    comments = [comment for comment in comments if not comment.body.startswith(MARKER_START)]
    store_dr_ci_verdicts(repository, comments)
    accounts = bot_accounts(repository)
    wording = conventions().bots
    trusted = {comment.id: comment for comment in comments if comment.author.lower() in accounts}
    if accounts:
        _record_untrusted(repository, [comment for comment in comments if comment.id not in trusted])
    stored = BotComment.objects.filter(repository=repository, comment_id__in=trusted)
    known = {comment.comment_id: comment for comment in stored}
    for comment_id, comment in sorted(trusted.items()):
        earlier = known.get(comment_id)
        has_picks = bool(parse_cherry_picks(comment.body, wording))
        if earlier and (earlier.updated_at > comment.updated_at or earlier.body == DELETED):
            continue
        if earlier and (earlier.body, earlier.tells_of_picks) == (comment.body, has_picks):
            continue
        if not (earlier or has_picks or parse_builds(comment.body, wording)):
            continue
        facts = {
            "pull": comment.number,
            "author": comment.author.lower(),
            "body": comment.body,
            "created_at": comment.created_at,
            "updated_at": comment.updated_at,
            "tells_of_picks": has_picks,
        }
        BotComment.objects.update_or_create(repository=repository, comment_id=comment_id, defaults=facts)
        queue.requeue([mentioned_work(repository, "thread", comment.number, comment.updated_at)])
        if has_picks or (earlier and earlier.tells_of_picks):
            backports_changed(repository)


@transaction.atomic
def store_own_cherry_picks(repository: Repository, key: int, pull: int, reply: str) -> None:
    """Store our own bot's reply to a cherry-pick, once for each `key`, and queue a rebuild of the backports."""
    now = timezone.now()
    facts = {"pull": pull, "author": OWN_BOT, "body": reply, "created_at": now, "updated_at": now}
    # Negative, so that it is the id of no comment on GitHub.
    BotComment.objects.get_or_create(
        repository=repository, comment_id=-abs(key), defaults=facts | {"tells_of_picks": True}
    )
    backports_changed(repository)


def _record_untrusted(repository: Repository, comments: Iterable[CommentRecord]) -> None:
    """Record those of the comments that have a bot's wording, so that pages can name their authors."""
    wording = conventions().bots
    rows = [
        UntrustedComment(repository=repository, comment_id=item.id, pull=item.number, author=item.author.lower())
        for item in comments
        if item.author and (parse_cherry_picks(item.body, wording) or parse_builds(item.body, wording))
    ]
    UntrustedComment.objects.bulk_create(rows, ignore_conflicts=True)


def mentioned_work(repository: Repository, kind: str, name: object, at: datetime) -> Work:
    """Return the work item that reads a `commit` by its SHA, or a `pull` or its `thread` by its number."""
    return queue.new_work(repository, WorkKind.MENTIONED, f"{kind} {name}", Priority.PULL, at)


@transaction.atomic
def mark_comment_deleted(repository: Repository, comment_id: int) -> None:
    """Blank a deleted comment, which drops its cherry-picks. A build that it reported did happen, and stays."""
    UntrustedComment.objects.filter(repository=repository, comment_id=comment_id).update(ignored=True)
    stored = BotComment.objects.filter(repository=repository, comment_id=comment_id)
    if stored.update(body=DELETED, tells_of_picks=False):
        backports_changed(repository)


@transaction.atomic
def delete_untrusted_comments(repository: Repository) -> None:
    """Delete the comments of accounts that are no longer trusted, with their builds and backports."""
    untrusted = BotComment.objects.filter(repository=repository).exclude(
        author__in=[*bot_accounts(repository), OWN_BOT]
    )
    reported_runs = list(untrusted.values_list("run_ids", flat=True))
    if reported_runs:
        untrusted.delete()
        delete_builds(repository, {run_id for run_ids in reported_runs for run_id in run_ids})
        backports_changed(repository)
        Bookmark.objects.filter(repository=repository, name=CURSOR_NAME).delete()
