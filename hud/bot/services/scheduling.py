"""Queues the bot's work when something has happened, and only while the bot is on."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hud.bot.models import BotCommand, BotSettings, PullThread
from hud.bot.queries.settings import waiting_commands
from hud.ci.models import Job, PullRequest
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from ingest.parsers.bot_commands import read_command

MAX_COMMAND_AGE = timedelta(days=1)
COMMANDS_PER_HOUR = 20
"""The limit for one person, so that nobody can spend GitHub's budget on replies."""


def settings_if_enabled(repository: Repository) -> BotSettings | None:
    """Return the repository's bot settings if the bot is on, or else None."""
    # Ingest asks after every change, and the ORM would take longer to build this than to run it.
    query = "SELECT * FROM hud_botsettings WHERE repository_id = %s AND mode = %s"
    return next(iter(BotSettings.objects.raw(query, [repository.pk, BotSettings.Mode.ON.value])), None)


def pull_changed(repository: Repository, number: int) -> None:
    """Queue a refresh of one open pull request's comment."""
    pulls_changed(repository, [number])


def pulls_changed(repository: Repository, numbers: Collection[int]) -> None:
    """Queue a refresh of the comments of those pull requests that are open."""
    if numbers and settings_if_enabled(repository):
        _refresh_open_pulls(repository, Q(number__in=numbers))


def commits_changed(repository: Repository, shas: Collection[str]) -> None:
    """Queue a refresh of the comments on these head commits, whose runs or jobs have changed."""
    if shas and settings_if_enabled(repository):
        _refresh_open_pulls(repository, _tested_by(repository, shas))


def verdicts_changed(repository: Repository, job_ids: Collection[int]) -> None:
    """Queue a refresh of the comments that list these jobs, and the search for jobs to re-run.

    The jobs have new verdicts, or wait for them.
    """
    settings = settings_if_enabled(repository) if job_ids else None
    if not settings:
        return
    for batch in batches(job_ids):
        _refresh_open_pulls(repository, _tested_by(repository, Job.objects.filter(id__in=batch).values("sha")))
    if settings.reruns_infra:
        queue.requeue([queue.new_work(repository, WorkKind.FIND_RERUNS, "", Priority.PULL, needs_github=False)])


def repository_polled(repository: Repository) -> None:
    """Queue the bot's poll, if the bot is on or its preview needs the path filters of required lanes."""
    settings = BotSettings.objects.filter(repository=repository).exclude(mode=BotSettings.Mode.OFF).first()
    if settings and (settings.is_on or settings.required_lanes):
        queue.requeue([queue.new_work(repository, WorkKind.BOT_POLL, "", Priority.LISTING)])


def comment_seen(repository: Repository, comment: Mapping[str, Any]) -> None:
    """Store and queue the command in a comment, unless it is too old or its author has given too many.

    It takes GitHub's JSON for an issue comment, from a webhook or from polling, any number of times.
    """
    settings = settings_if_enabled(repository)
    now = timezone.now()
    command = read_command(comment, settings.handle) if settings else None
    if not settings or not command:
        return
    # GitHub's times have no fractions of a second.
    if command.created_at < max(settings.switched_on_at or now, now - MAX_COMMAND_AGE).replace(microsecond=0):
        return
    by_author = BotCommand.objects.filter(repository=repository, author=command.author)
    if by_author.filter(created_at__gt=command.created_at - timedelta(hours=1)).count() >= COMMANDS_PER_HOUR:
        return
    with transaction.atomic():
        BotCommand.objects.bulk_create([BotCommand(repository=repository, **asdict(command))], ignore_conflicts=True)
        if by_author.filter(comment_id=command.comment_id, answered=False).exists():
            queue.enqueue([command_work(repository, command.comment_id)])


def command_work(repository: Repository, comment_id: int) -> Work:
    """Return the work item that runs a stored command."""
    return queue.new_work(repository, WorkKind.COMMAND, comment_id, Priority.BOT)


def resume_commands(repository: Repository, numbers: Collection[int]) -> None:
    """Have the commands that wait on these pull requests look again now."""
    if numbers:
        waiting = waiting_commands(repository).filter(pull__in=numbers).exclude(waits_for="")
        queue.requeue(command_work(repository, key) for key in waiting.values_list("comment_id", flat=True))


def comment_deleted(repository: Repository, comment_id: int) -> None:
    """Queue the bot's comment to be posted again, if that is the one that was deleted."""
    threads = PullThread.objects.filter(repository=repository, comment_id=comment_id)
    if threads.update(text_digest="", gist_digest=""):
        pulls_changed(repository, list(threads.values_list("number", flat=True)))


def refresh_comments(repository: Repository, numbers: Iterable[int]) -> None:
    """Queue the work that writes the comment and check of each of these pull requests."""
    queue.requeue(queue.new_work(repository, WorkKind.COMMENT, number, Priority.BOT) for number in numbers)


def _tested_by(repository: Repository, shas: Iterable[Any]) -> Q:
    """Match the pull requests that have one of these commits as their head or as their merge group."""
    queued = PullThread.objects.filter(repository=repository, group_sha__in=shas)
    return Q(head_sha__in=shas) | Q(number__in=queued.values("number"))


def _refresh_open_pulls(repository: Repository, which: Q) -> None:
    pulls = PullRequest.objects.filter(which, repository=repository, state="open")
    refresh_comments(repository, pulls.values_list("number", flat=True))
