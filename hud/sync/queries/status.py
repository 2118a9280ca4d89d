"""How current a repository's data is, and what is in the way."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from hud.core.models import Repository
from hud.core.queries import sql
from hud.core.queries.disk import disk_problem
from hud.github.models import Budget
from hud.github.queries import latest_budget, pause_end
from hud.sync.models import Delivery
from hud.sync.queries.backlog import Backlog, measure_backlog
from hud.sync.queries.settings import workflow_problem

STALE_AFTER = timedelta(minutes=15)
NOTICEABLE_BACKLOG = 20
ANY_JOB = "SELECT 1 FROM hud_job WHERE repository_id = %s LIMIT 1"
MISSING = "GitHub no longer shows this repository to the token. It may be private, moved or deleted."


@dataclass(frozen=True)
class SyncStatus:
    """The state of a repository's sync, as the banner and the status page show it."""

    repository: Repository
    backlog: Backlog
    budget: Budget | None
    paused_until: datetime | None
    problem: str

    @property
    def stale(self) -> bool:
        """Whether the last poll is older than `STALE_AFTER`."""
        polled_at = self.repository.polled_at
        return polled_at is not None and timezone.now() - polled_at > STALE_AFTER

    @property
    def catching_up(self) -> bool:
        """Whether the first poll or a noticeable backlog is pending.

        The few work items that every poll makes do not count.
        """
        never_polled = self.repository.polled_at is None and not self.repository.local
        if never_polled:
            return True
        if not self.backlog.waiting:
            return False
        # A first sync starts with a few listings, which only then turn into much work.
        return self.backlog.total > NOTICEABLE_BACKLOG or not sql.select(ANY_JOB, self.repository.pk)


def sync_status(repository: Repository) -> SyncStatus:
    """Return the repository's backlog, its GitHub budget, and any pause or problem."""
    budget = None if repository.local else latest_budget(repository)
    missing = MISSING if repository.missing_since else ""
    problem = (
        missing
        or (budget.problem if budget else "")
        or workflow_problem(repository, repository.scope)
        or disk_problem()
    )
    paused_until = pause_end(budget, timezone.now()) if budget else None
    return SyncStatus(repository, measure_backlog(repository), budget, paused_until, problem)


@dataclass(frozen=True)
class LastDelivery:
    """The newest webhook of a repository, and how many wait to be processed."""

    event: str
    received_at: datetime
    waiting: int


def last_delivery(repository: Repository) -> LastDelivery | None:
    """Return the repository's newest webhook, processed or not, or None if none has arrived."""
    waiting = Delivery.objects.filter(repository=repository)
    seen = list(waiting.order_by("-id").values_list("received_at", "event")[:1])
    if repository.delivered_at:
        seen.append((repository.delivered_at, repository.delivered_event))
    if not seen:
        return None
    received_at, event = max(seen)
    return LastDelivery(event, received_at, waiting.count())
