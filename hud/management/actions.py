"""Sends a command's queued write from this process, so that it needs no server."""

import time
from datetime import timedelta

from django.core.management import CommandError
from django.db.models import Q

from hud.bot.models import BotAction
from hud.core.models.work import WorkKind
from hud.core.tasks.notify import notify_workers_on_commit
from hud.site.worker import BlockedError, run_next_work

MAX_WAIT = timedelta(seconds=45)
IDLE_SECONDS = 0.2


def send_now(action: BotAction, kind: WorkKind) -> None:
    """Do work of this kind until the action is done. Raise CommandError if it is refused, or still waits."""
    deadline = time.monotonic() + MAX_WAIT.total_seconds()
    while action.state == BotAction.State.WAITING and time.monotonic() < deadline:
        try:
            if not run_next_work(Q(repository=action.repository_id, kind=kind)):
                time.sleep(IDLE_SECONDS)
        except BlockedError as error:
            raise CommandError(f"{error} The request stays queued.") from error
        action.refresh_from_db()
    notify_workers_on_commit()
    if action.state == BotAction.State.WAITING:
        raise CommandError(f"still waiting. {action.outcome} The request stays queued for `hud serve` or `hud sync`.")
    if action.state != BotAction.State.DONE:
        raise CommandError(f"the request failed. {action.outcome}")
