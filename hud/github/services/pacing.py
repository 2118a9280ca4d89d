"""Paces writes to GitHub across all workers: one at a time, a second apart, and within the hourly limit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from hud.github.models import Budget
from hud.github.queries import HOUR
from hud.github.services.budget import SharedBudget
from ingest.sources.errors import WritesPausedError

LOCK_TIMEOUT = timedelta(seconds=15)
"""Longer than GitHub lets a request take. It expires only after a crash."""
BUSY_WAIT = timedelta(seconds=0.5)
CREATIONS_TO_RESUME = 10
"""A pause for the hourly limit lasts until this many are free, since one work item can need several."""


@contextmanager
def paced_write(shared: SharedBudget, creates: bool) -> Iterator[None]:
    """Wait for the turn to send one write with this budget's token, and hold it while the block sends it.

    Raise WritesPausedError if another worker has the turn, or if writes are paused. Only one worker ever sleeps here.
    """
    row = Budget.objects.filter(pk=shared.current().pk)
    now = timezone.now()
    interval = timedelta(minutes=1) / settings.HUD_GITHUB_WRITES_PER_MINUTE
    unlocked = row.filter(Q(write_locked_until=None) | Q(write_locked_until__lte=now))
    if not unlocked.update(write_locked_until=now + interval + LOCK_TIMEOUT):
        raise WritesPausedError("another worker is writing to GitHub", now + BUSY_WAIT)
    changes: dict[str, object] = {}
    try:
        budget = row.get()
        if budget.writes_paused_until and budget.writes_paused_until > now:
            raise WritesPausedError("GitHub's limit on writes was reached", budget.writes_paused_until)
        if creates:
            row.update(creation_times=_with_creation(budget.creation_times, now))
        if budget.written_at:
            time.sleep(max(0, min(budget.written_at + interval - now, interval).total_seconds()))
        try:
            yield
        finally:
            changes["written_at"] = timezone.now()
    except WritesPausedError as error:
        changes["writes_paused_until"] = error.until
        raise
    finally:
        shared.update(write_locked_until=None, **changes)


def _with_creation(times: list[float], now: datetime) -> list[float]:
    """Return the last hour's times of creations with one more, or raise WritesPausedError if that is too many."""
    recent = [at for at in times if at > (now - HOUR).timestamp()]
    excess = len(recent) - settings.HUD_GITHUB_CREATIONS_PER_HOUR
    if excess >= 0:
        last_to_expire = datetime.fromtimestamp(recent[: excess + CREATIONS_TO_RESUME][-1], UTC)
        raise WritesPausedError("GitHub's hourly limit on writes was reached", last_to_expire + HOUR)
    return [*recent, now.timestamp()]
