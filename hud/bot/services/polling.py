"""The bot's share of each poll: commands, merge groups, path filters, outages, and the turn of automation."""

from datetime import datetime, timedelta

from django.utils import timezone

from hud.bot.models import BotSettings, PullThread
from hud.bot.queries.pull_report import open_outages
from hud.bot.queries.required_lanes import matches_workflow
from hud.bot.queries.settings import bot_settings
from hud.bot.services.issues import AFTER_TRIAGE
from hud.bot.services.merge_groups import poll_merge_groups
from hud.bot.services.scheduling import MAX_COMMAND_AGE, comment_seen, pulls_changed
from hud.bot.services.threads import save_thread, thread_of, writer_for
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.services.client import github_for
from hud.triage.models import Bookmark
from ingest.parsers.path_filters import read_path_filter

OVERLAP = timedelta(minutes=5)
"""A change can reach GitHub's list a little after a later one."""
CLOCK_SLACK = timedelta(seconds=5)
ISSUE_REVIEW_INTERVAL = timedelta(hours=1)


def poll_for_bot(work: Work) -> None:
    """Look for new commands, reread path filters, and refresh recent comments if the filters or outages changed.

    It also queues the hourly review of flaky tests' issues.
    """
    repository = work.repository
    settings = bot_settings(work.repository)
    if settings.is_on:
        _find_commands(repository, settings)
    if settings.is_on and settings.sets_check:
        poll_merge_groups(repository)
    filters_changed = _read_path_filters(repository, settings)
    if not settings.is_on:
        return
    outages = [outage.pk for outage in open_outages(repository)]
    if filters_changed or outages != (Bookmark.read(repository, "bot outages") or []):
        Bookmark.write(repository, "bot outages", outages)
        recent = PullThread.objects.filter(repository=repository, written_at__gt=timezone.now() - queue.RECENT)
        pulls_changed(repository, list(recent.values_list("number", flat=True)))
    if settings.keeps_issues:
        _schedule_issue_review(repository)


def _find_commands(repository: Repository, settings: BotSettings) -> None:
    """Queue the commands in the comments that were posted since the last poll.

    One request lists what changed, and only the pull requests that may have gained a comment are read.
    """
    now = timezone.now()
    writer = writer_for(repository)
    cursor = Bookmark.read(repository, "bot commands")
    earliest = settings.switched_on_at or now
    latest = max(datetime.fromisoformat(str(cursor)), earliest) if cursor else earliest
    since = latest - OVERLAP
    for issue in list(writer.changed_issues(since)):
        updated_at = datetime.fromisoformat(issue["updated_at"])
        latest = max(latest, updated_at)
        if issue.get("pull_request") and issue["comments"] and updated_at > now - MAX_COMMAND_AGE:
            thread = thread_of(repository, issue["number"])
            if _may_have_new_comments(thread, issue["comments"], updated_at):
                for comment in writer.comments(thread.number, since):
                    comment_seen(repository, comment)
                save_thread(thread, comments_counted=issue["comments"], searched_at=updated_at)
    if latest.isoformat() != cursor:
        Bookmark.write(repository, "bot commands", latest.isoformat())


def _may_have_new_comments(thread: PullThread, count: int, updated_at: datetime) -> bool:
    """Return whether the count of comments has changed, or the pull request has since the bot last wrote.

    Someone who deletes the bot's comment and asks for it again leaves the count as it was.
    """
    if count != thread.comments_counted:
        return True
    return bool(thread.written_at and updated_at != thread.searched_at and updated_at > thread.written_at + CLOCK_SLACK)


def _read_path_filters(repository: Repository, settings: BotSettings) -> bool:
    """Store the path filters of the required workflows, and return whether they have changed.

    They come from the default branch, so a pull request cannot excuse itself.
    """
    filters = {}
    workflows = github_for(repository).workflows() if settings.required_lanes else ()
    for workflow in workflows:
        if any(matches_workflow(name, workflow.name) for name in settings.required_lanes):
            patterns = read_path_filter(writer_for(repository).workflow_file(workflow.file))
            if patterns:
                filters[workflow.name] = patterns
    if filters == settings.path_filters:
        return False
    return bool(BotSettings.objects.filter(repository=repository).update(path_filters=filters))


def _schedule_issue_review(repository: Repository) -> None:
    """Queue the review of flaky tests, at most once an hour."""
    now = timezone.now()
    last = Bookmark.read(repository, "bot issues")
    if not last or now - datetime.fromisoformat(str(last)) >= ISSUE_REVIEW_INTERVAL:
        review = queue.new_work(repository, WorkKind.FIND_ISSUES, "", Priority.REVIEW, needs_github=False)
        review.priority = AFTER_TRIAGE
        queue.enqueue([review])
        Bookmark.write(repository, "bot issues", now.isoformat())
