"""Keeps each token's budget in the database, where every worker sees it."""

import functools
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from hud.core.models.digests import digest_of
from hud.core.queries import sql
from hud.github.models import Budget
from hud.github.queries import pause_end
from ingest.sources.errors import UnavailableError
from ingest.sources.github_transport import RateLimit

UNAVAILABLE_PAUSE = timedelta(seconds=60)
SYNC_INTERVAL = timedelta(seconds=0.5)


class SharedBudget:
    """This process's copy of a `Budget` row.

    Every response brings the true numbers, so the copy is saved and read again only twice a second.
    """

    def __init__(self, installation: int | None) -> None:
        self._installation = installation
        self._copy: Budget | None = None
        self._read_at = timezone.now()
        self._unsaved = False

    def current(self) -> Budget:
        """Return the copy, after saving and reading it again if it is stale."""
        key = digest_of(settings.GITHUB_API_URL, self._installation or settings.GITHUB_TOKEN)
        now = timezone.now()
        if self._copy is None or self._copy.pk != key or abs(now - self._read_at) > SYNC_INTERVAL:
            self.flush()
            budget, _ = Budget.objects.get_or_create(pk=key, defaults={"installation": self._installation})
            self._copy = budget
            self._read_at = now
        return self._copy

    def note(self, rate: RateLimit | None) -> None:
        """Record a response's rate limit. It is saved at once if the budget is now spent."""
        budget = self.current()
        budget.used_at = timezone.now()
        budget.problem = ""
        self._unsaved = True
        if rate:
            budget.limit = rate.limit
            budget.remaining = rate.remaining
            budget.reset_at = rate.reset_at
        if pause_end(budget, budget.used_at):
            self.flush()

    def flush(self) -> None:
        """Save what `note` has recorded."""
        if self._copy and self._unsaved:
            values = {name: getattr(self._copy, name) for name in ("limit", "remaining", "reset_at", "used_at")}
            Budget.objects.filter(pk=self._copy.pk).update(problem="", **values)
        self._unsaved = False

    def pause(self, until: datetime) -> None:
        """Stop all workers' requests until this time, unless they are already paused for longer."""
        self._change(Q(paused_until=None) | Q(paused_until__lt=until), paused_until=until, used_at=timezone.now())

    def pause_for(self, problem: UnavailableError) -> None:
        """Pause for a minute, and store the problem for the pages to show."""
        self.pause(timezone.now() + UNAVAILABLE_PAUSE)
        self.update(problem=str(problem))

    def clear_problem(self) -> None:
        """Clear a stored problem, and its pause."""
        self._change(~Q(problem=""), problem="", paused_until=None)

    def update(self, **changes: object) -> None:
        """Set these fields of the row."""
        self._change(Q(), **changes)

    def _change(self, condition: Q, **changes: object) -> None:
        """Update the row if it meets the condition, and drop the copy."""
        self.flush()
        self._copy = None
        Budget.objects.filter(condition, pk=self.current().pk).update(**changes)
        self._copy = None


@functools.cache
def budget_of(installation: int | None) -> SharedBudget:
    """Return the budget of an installation of the GitHub App, or for None that of the plain token."""
    return SharedBudget(installation)


def budgets_in_use() -> dict[int | None, SharedBudget]:
    """Return the budgets that the repositories draw on, by installation."""
    return {key: budget_of(key) for (key,) in sql.select("SELECT DISTINCT installation FROM hud_repository")}


def clear_pauses() -> None:
    """End any pause for a network or token problem, which the person who asks may just have fixed."""
    for budget in {budget_of(None), *budgets_in_use().values()}:
        budget.clear_problem()
