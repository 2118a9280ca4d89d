"""How much of GitHub's hourly budget may be spent."""

from datetime import datetime, timedelta

from django.conf import settings

from hud.core.models import Repository
from hud.github.models import Budget

HOUR = timedelta(hours=1)
APP_RESERVE = 250
MAX_RESERVE_SHARE = 0.2
LIVE_SHARE = 0.25
"""The share of the hour's limit that is kept from the backfill for what happens during the rest of the hour."""
LATEST_BUDGET = """
    SELECT * FROM hud_budget WHERE COALESCE(installation, 0) = %s AND used_at IS NOT NULL ORDER BY used_at DESC LIMIT 1
"""
"""Plain SQL, since every page runs it."""


def latest_budget(repository: Repository) -> Budget | None:
    """Return the budget that the repository's requests last drew on."""
    return next(iter(Budget.objects.raw(LATEST_BUDGET, [repository.installation or 0])), None)


def reserved_requests(budget: Budget) -> int:
    """Return how many requests syncing leaves unspent: for the token's owner, or an App's checks of rights."""
    wanted = APP_RESERVE if budget.installation else int(settings.HUD_GITHUB_RESERVE)
    return min(wanted, int((budget.limit or 0) * MAX_RESERVE_SHARE))


def pause_end(budget: Budget, now: datetime) -> datetime | None:
    """Return when requests may be sent again, or None if they may be now."""
    if budget.paused_until and budget.paused_until > now:
        return budget.paused_until
    if budget.reset_at and budget.reset_at > now and (budget.remaining or 0) <= reserved_requests(budget):
        return budget.reset_at
    return None


def writes_pause_end(repository: Repository, now: datetime) -> datetime | None:
    """Return when the repository's writes go on, or None if they are not paused."""
    budget = latest_budget(repository)
    until = budget.writes_paused_until if budget else None
    return until if until and until > now else None


def allows_backfill(budget: Budget, now: datetime) -> bool:
    """Return whether requests for old data would leave enough for new data until the budget resets."""
    if not budget.reset_at or budget.reset_at <= now:
        return True
    needed_for_new_data = (budget.limit or 0) * LIVE_SHARE * min((budget.reset_at - now) / HOUR, 1)
    return (budget.remaining or 0) > reserved_requests(budget) + needed_for_new_data
