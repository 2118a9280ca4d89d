"""Saves the bot's settings, and starts what follows from them."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hud.bot.models import BotSettings, PullThread
from hud.bot.queries.settings import bot_settings
from hud.bot.services.cancelling import cancel_everything
from hud.bot.services.incident_issues import request_review
from hud.bot.services.publishing import active_runs
from hud.bot.services.scheduling import refresh_comments, repository_polled
from hud.bot.services.threads import writer_for
from hud.ci.models import PullRequest
from hud.core.models import Repository
from hud.github.services.client import app_login
from ingest.sources.errors import SourceError


def save_bot_settings(repository: Repository, **changes: object) -> BotSettings:
    """Save the changed fields, and queue the comments of the followed pull requests if the bot is on.

    Switched on without write permission, it stays in preview, with the reason in `problem`. Switched off, or from
    on to preview, it cancels all that waits.
    """
    settings = bot_settings(repository)
    was_on = settings.is_on
    old_mode = settings.mode
    for name, value in changes.items():
        setattr(settings, name, value)
    settings.problem = ""
    if settings.is_on and not was_on:
        settings.switched_on_at = timezone.now()
        settings.problem = _permission_problem(repository)
    if settings.problem:
        settings.mode = BotSettings.Mode.PREVIEW
    with transaction.atomic():
        settings.save()
        if settings.mode != old_mode and (was_on or settings.mode == BotSettings.Mode.OFF):
            cancel_everything(repository, f"Cancelled, since the bot's mode was set to {settings.mode}.")
        repository_polled(repository)
        request_review(repository)
        if settings.is_on:
            written = PullThread.objects.filter(repository=repository).exclude(comment_id=None, check_sha="")
            followed = Q(head_sha__in=active_runs(settings).values("sha")) | Q(number__in=written.values("number"))
            pulls = PullRequest.objects.filter(followed, repository=repository, state="open")
            refresh_comments(repository, pulls.values_list("number", flat=True))
    return settings


def _permission_problem(repository: Repository) -> str:
    """Return why the bot cannot write to the repository, or "" if it can.

    A token's own limits show only at its first write, which then leads back to preview too.
    """
    try:
        if app_login(repository) or writer_for(repository).token_may_push():
            return ""
    except SourceError as error:
        return f"The bot's permission could not be checked: {error}"
    return f"The token's owner has no write permission on {repository.full_name}"
