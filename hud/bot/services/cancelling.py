"""Cancels what waits to be written to GitHub."""

from django.db import transaction

from hud.bot.models import BotAction
from hud.bot.queries.settings import waiting_actions, waiting_commands, waiting_comments
from hud.core.models import Repository


@transaction.atomic
def cancel_everything(repository: Repository, why: str) -> None:
    """Cancel all waiting commands, re-runs, changes to issues and requested comments. `why` is logged."""
    waiting_commands(repository).update(answered=True, cancelled=True)
    waiting_actions(repository).update(state=BotAction.State.DROPPED, outcome=why)
    waiting_comments(repository).update(requested=False)


def cancel_one(repository: Repository, kind: str, key: int, actor: str) -> bool:
    """Cancel the `command`, `action` or `comment` with this primary key, and return whether it was still waiting."""
    match kind:
        case "command":
            return bool(waiting_commands(repository).filter(pk=key).update(answered=True, cancelled=True))
        case "action":
            action = waiting_actions(repository).filter(pk=key)
            return bool(action.update(state=BotAction.State.DROPPED, outcome=f"Cancelled by {actor}."))
        case "comment":
            return bool(waiting_comments(repository).filter(pk=key).update(requested=False))
    return False
