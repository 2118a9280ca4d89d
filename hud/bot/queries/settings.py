"""The bot's settings and its log."""

import functools
import tomllib
from datetime import datetime
from importlib.resources import files

from django.db.models import QuerySet

from hud.bot.models import BotAction, BotCommand, BotSettings, PullThread
from hud.core.models import Repository

SWITCHES = ("merge", "rebase", "cherry-pick", "revert")
"""The commands that are off until they are switched on."""
ISSUE_KINDS = (BotAction.Kind.OPEN_ISSUE, BotAction.Kind.UPDATE_ISSUE, BotAction.Kind.CLOSE_ISSUE)


def bot_settings(repository: Repository) -> BotSettings:
    """Return the repository's bot settings, or the unsaved defaults. In the demo, every command is switched on."""
    defaults = BotSettings(repository=repository, commands=list(SWITCHES) if repository.simulated else [])
    if repository.simulated:
        defaults.incident_issues = BotSettings.Filing.ON_REQUEST
    return BotSettings.objects.filter(repository=repository).first() or defaults


def other_bot_commands(repository: Repository, settings: BotSettings) -> list[str]:
    """Return the commands of the team's own bot: those that were entered, or else the built-in ones."""
    if settings.other_bot_commands is not None:
        return list(settings.other_bot_commands)
    return _built_in_bots().get(repository.full_name.lower(), [])


@functools.cache
def _built_in_bots() -> dict[str, list[str]]:
    return tomllib.loads(files("hud.bot").joinpath("other_bots.toml").read_text(encoding="utf-8"))


def waiting_commands(repository: Repository) -> QuerySet[BotCommand]:
    """Return the commands that are not answered yet."""
    return BotCommand.objects.filter(repository=repository, answered=False)


def waiting_actions(repository: Repository) -> QuerySet[BotAction]:
    """Return the re-runs and changes to issues that are not sent yet."""
    return BotAction.objects.filter(repository=repository, state=BotAction.State.WAITING)


def waiting_comments(repository: Repository) -> QuerySet[PullThread]:
    """Return the threads whose comment someone has asked for, and which is not written yet."""
    return PullThread.objects.filter(repository=repository, requested=True)


def actions_today(repository: Repository, now: datetime, *kinds: BotAction.Kind) -> QuerySet[BotAction]:
    """Return the actions of these kinds that anyone has asked for on this UTC day."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    return BotAction.objects.filter(repository=repository, kind__in=kinds, at__gte=midnight)


def automatic_actions_today(repository: Repository, now: datetime, *, reruns: bool) -> QuerySet[BotAction]:
    """Return the re-runs, or else the changes to issues, that automation has asked for on this UTC day."""
    kinds = (BotAction.Kind.RERUN,) if reruns else ISSUE_KINDS
    return actions_today(repository, now, *kinds).filter(actor="")


def count_actions_today(repository: Repository, now: datetime, *, reruns: bool) -> int:
    """Count today's automatic re-runs, or else changes to issues, against their daily cap."""
    return automatic_actions_today(repository, now, reruns=reruns).exclude(state=BotAction.State.CAPPED).count()
