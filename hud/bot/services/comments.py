"""Creates or edits the one comment on a pull request."""

from datetime import timedelta

from django.utils import timezone

from hud.bot.models import PullThread
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.comment_text import MARKER, headline
from hud.bot.services.threads import find_bot_comment, renew_lock, save_thread, writer_for
from hud.core.models.digests import digest_of
from hud.triage.queries.commits import CommitState
from ingest.sources.errors import MissingError

PROGRESS_INTERVAL = timedelta(minutes=5)
RECOUNT_INTERVAL = timedelta(hours=6)
"""The counts in a reason change with every run on trunk, long after the pull request's own CI has ended."""


def time_until_next_edit(thread: PullThread, report: PullReport) -> timedelta:
    """Return how long to wait before editing the comment.

    A new finding is written at once. Progress and counts wait, which bounds what a busy repository costs.
    """
    if not thread.written_at or thread.gist_digest != _findings_digest(report):
        return timedelta()
    interval = PROGRESS_INTERVAL if report.pending_jobs or report.pending_runs else RECOUNT_INTERVAL
    return max(timedelta(), thread.written_at + interval - timezone.now())


def write_comment(thread: PullThread, report: PullReport, text: str, *, verify: bool = False) -> None:
    """Edit the bot's comment, or post it if there is none. The caller holds the thread's lock.

    With `verify`, the comment is searched for on GitHub even if its id is stored.
    """
    # Until the write is known to have worked, what GitHub shows is unknown.
    save_thread(thread, text_digest="", gist_digest="")
    if verify or not thread.comment_id or not _edit(thread, report, thread.comment_id, text):
        existing = find_bot_comment(report.repository, thread.number, MARKER, known_id=thread.comment_id)
        if existing and (existing["body"].strip() == text.strip() or _edit(thread, report, existing["id"], text)):
            save_thread(thread, comment_id=existing["id"])
        else:
            renew_lock(thread)
            save_thread(thread, comment_id=writer_for(report.repository).add_comment(thread.number, text))
    save_thread(
        thread, text_digest=digest_of(text), gist_digest=_findings_digest(report), written_at=timezone.now(), error=""
    )


def _edit(thread: PullThread, report: PullReport, comment_id: int, text: str) -> bool:
    """Replace a comment's text. Return False if the comment has been deleted."""
    renew_lock(thread)
    try:
        writer_for(report.repository).edit_comment(comment_id, text)
    except MissingError:
        return False
    return True


def _findings_digest(report: PullReport) -> str:
    """Hash what the comment has found, leaving out its counts and its progress."""
    settled = report.state != CommitState.PENDING or not (report.pending_jobs or report.pending_runs)
    return digest_of(
        report.pull.head_sha,
        report.head and report.head.merge_base_sha,
        headline(report),
        [(problem.identity[:2], problem.verdict, problem.fixed_in, len(problem.jobs)) for problem in report.problems],
        report.waiting_merge and report.waiting_merge.pk,
        [outage.pk for outage in report.outages],
        [run.id for run in report.unapproved_runs],
        settled and (report.required, len(report.resultless_jobs), report.results.missing_shards),
    )
