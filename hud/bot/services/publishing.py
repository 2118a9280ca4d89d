"""Decides whether and when a pull request's comment and check are written."""

import re
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from hud.bot.models import BotSettings, PullThread
from hud.bot.queries.pull_report import PullReport, pull_report
from hud.bot.queries.settings import bot_settings
from hud.bot.services.cancelling import cancel_everything
from hud.bot.services.checks import write_check
from hud.bot.services.comment_text import comment_text
from hud.bot.services.comments import time_until_next_edit, write_comment
from hud.bot.services.merge_groups import RUNS_APPEAR_WITHIN, VERDICT_WAIT, publish_group_check
from hud.bot.services.prioritizing import prioritize_inputs
from hud.bot.services.scheduling import refresh_comments
from hud.bot.services.threads import locked_thread, save_thread, thread_of
from hud.ci.models import PullRequest, Run, conditions
from hud.core.models import Repository, Work
from hud.core.models.digests import digest_of
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.services.client import github_for
from hud.triage.queries.commits import CommitState
from ingest.sources.errors import MissingError, SourceError

ACTIVE_BEFORE_ENABLED = timedelta(hours=1)
"""A pull request whose CI ended this long before the bot was switched on is not idle yet."""
MAX_DELAY = timedelta(seconds=30)
REFUSED_STATUSES = (403, 404)


def active_runs(settings: BotSettings) -> QuerySet[Run]:
    """Return the runs that earn a pull request its first comment: those not long over when the bot was switched on."""
    since = settings.switched_on_at or timezone.now()
    in_progress = ~conditions.finished() & Q(created_at__gt=since - queue.RECENT)
    return Run.objects.filter(
        in_progress | Q(updated_at__gt=since - ACTIVE_BEFORE_ENABLED), repository_id=settings.repository_id
    )


def request_comment(repository: Repository, number: int) -> None:
    """Queue a pull request's comment for a person who asked: in any mode, and however old the pull request is."""
    save_thread(thread_of(repository, number), requested=True, error="")
    refresh_comments(repository, [number])


def publish_pull_report(work: Work) -> None:
    """Write a pull request's comment and check, if it is followed or someone asked for them.

    If GitHub refuses for a reason that is not particular to this pull request, the bot goes back to preview.
    """
    repository = work.repository
    number = int(work.key)
    settings = bot_settings(repository)
    pull = PullRequest.objects.filter(repository=repository, number=number).first()
    if not pull:
        return
    thread = PullThread.objects.filter(repository=repository, number=number).first()
    if not (thread and thread.requested) and not _is_followed(settings, pull, thread):
        return
    thread = thread or thread_of(repository, number)
    try:
        wait = _publish(settings, thread, pull_report(repository, pull, settings))
        if wait is not None:
            queue.postpone(work, wait)
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        save_thread(thread, requested=False, error=str(error))
        if not _concerns_one_pull(repository, number, error):
            fall_back_to_preview(repository, str(error))


def post_comment_now(repository: Repository, pull: PullRequest) -> int | None:
    """Write the comment without queueing it, and return its id. Raise SourceError if that fails."""
    settings = bot_settings(repository)
    with locked_thread(repository, pull.number) as thread:
        report = pull_report(repository, pull, settings)
        write_comment(thread, report, comment_text(report, settings), verify=True)
        return thread.comment_id


def fall_back_to_preview(repository: Repository, why: str) -> None:
    """Switch the bot from on to preview, store the reason, and cancel all that waits."""
    on = BotSettings.objects.filter(repository=repository, mode=BotSettings.Mode.ON)
    if on.update(mode=BotSettings.Mode.PREVIEW, problem=why):
        cancel_everything(repository, "Cancelled, since the bot went back to preview.")


def _concerns_one_pull(repository: Repository, number: int, error: SourceError) -> bool:
    """Return whether GitHub refused because this pull request is locked or removed.

    Spam must not switch the bot off for everyone.
    """
    if isinstance(error, MissingError):
        try:
            github_for(repository).pull(number)
        except MissingError:
            return True
    return bool(re.search(r"\b(locked|blocked)\b", str(error), re.IGNORECASE))


def _is_followed(settings: BotSettings, pull: PullRequest, thread: PullThread | None) -> bool:
    """Return whether the bot keeps this pull request's comment or check current without being asked."""
    if not settings.is_on or pull.state != "open":
        return False
    is_written = thread and (thread.comment_id or thread.check_sha or thread.group_sha)
    if is_written or active_runs(settings).filter(sha=pull.head_sha).exists():
        return True
    # Branch protection waits for the check, even on a pull request that starts no workflow.
    changed = settings.switched_on_at is not None and pull.updated_at >= settings.switched_on_at.replace(microsecond=0)
    return changed and settings.sets_check and bool(settings.required_lanes)


def _publish(settings: BotSettings, thread: PullThread, report: PullReport) -> timedelta | None:
    """Write the check and the comment as far as they are due. Return when to retry, if anything was postponed."""
    repository = report.repository
    pull = report.pull
    requested = thread.requested
    now = timezone.now()
    if report.head is None and not report.results.runs and settings.required_lanes:
        queue.enqueue([queue.new_work(repository, WorkKind.PULL, pull.number, Priority.PULL)])
    hold = prioritize_inputs(report)
    if hold is not None and now - (thread.held_since or now) < MAX_DELAY:
        save_thread(thread, held_since=thread.held_since or now)
        return hold
    save_thread(thread, held_since=None)
    waits = [VERDICT_WAIT] if report.unjudged else []
    if settings.is_on and settings.sets_check:
        waits.append(_publish_check(thread, report, requested))
        if thread.group_sha:
            waits.append(publish_group_check(settings, thread, report))
    if requested or thread.comment_id or active_runs(settings).filter(sha=pull.head_sha).exists():
        waits.append(_publish_comment(settings, thread, report, requested))
    if requested:
        save_thread(thread, requested=False)
    return min(filter(None, waits), default=None)


def _publish_check(thread: PullThread, report: PullReport, requested: bool) -> timedelta:
    """Write the check, or return how long to postpone it. Zero means that it is current."""
    if report.state == CommitState.PASSING and not report.results.runs:
        # Workflows that are not required may just not have been listed yet.
        wait = report.pull.updated_at + RUNS_APPEAR_WITHIN - timezone.now()
        if wait > timedelta():
            return wait
    write_check(thread, report, verify=requested)
    return timedelta()


def _publish_comment(settings: BotSettings, thread: PullThread, report: PullReport, requested: bool) -> timedelta:
    """Write the comment, or return how long to postpone it. Zero means that it is current."""
    text = comment_text(report, settings)
    if not requested:
        if digest_of(text) == thread.text_digest:
            return timedelta()
        wait = time_until_next_edit(thread, report)
        if wait:
            return wait
    write_comment(thread, report, text, verify=requested)
    return timedelta()
