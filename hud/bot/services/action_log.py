"""Writes the log of what is written to GitHub, and enforces the daily caps."""

from collections.abc import Sequence
from typing import TypeVar

from django.utils import timezone

from hud.bot.models import BotAction
from hud.bot.queries.settings import ISSUE_KINDS, actions_today, automatic_actions_today
from hud.core.models import Repository

T = TypeVar("T")


def within_cap(repository: Repository, wanted: Sequence[T], cap: int, kind: BotAction.Kind) -> Sequence[T]:
    """Return as many of `wanted` as today's cap still allows. The first refusal of a day is logged.

    For re-runs and flaky tests' issues only automation's actions count. For any other kind, everyone's do.
    """
    now = timezone.now()
    if kind in (BotAction.Kind.RERUN, *ISSUE_KINDS):
        today = automatic_actions_today(repository, now, reruns=kind == BotAction.Kind.RERUN)
    else:
        today = actions_today(repository, now, kind)
    left = max(0, cap - today.exclude(state=BotAction.State.CAPPED).count())
    if len(wanted) > left and not today.filter(state=BotAction.State.CAPPED).exists():
        reason = f"The daily cap of {cap:,} is reached."
        BotAction.objects.create(repository=repository, kind=kind, state=BotAction.State.CAPPED, reason=reason, at=now)
    return wanted[:left]


def finish_actions(actions: Sequence[BotAction], state: BotAction.State, outcome: str = "", **facts: object) -> None:
    """Store the final state and outcome of these actions. `facts` are more fields to set."""
    BotAction.objects.filter(pk__in=[action.pk for action in actions]).update(state=state, outcome=outcome, **facts)
