"""Runs the next work item, and decides what becomes of one that fails."""

import logging
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import OperationalError, connection
from django.db.models import Q
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.queues import GITHUB_WRITES, queue_of
from hud.core.models.work import BACKFILL_PENALTY
from hud.core.services import queue
from hud.core.services.leases import LeaseLostError, renewing_lease
from hud.core.services.queue import ALL_WORK
from hud.core.services.storage import StorageError
from hud.core.services.time_limits import TimeLimitError, interrupted_after, time_limit_seconds
from hud.features import registered
from hud.github.queries import allows_backfill, pause_end
from hud.github.services.budget import budget_of, budgets_in_use
from hud.sync.services.downloads import LowDiskError
from hud.sync.services.webhooks.processing import queue_deliveries
from ingest.errors import first_line
from ingest.parsers.text import storable
from ingest.sources.errors import (
    GitHubPausedError,
    GitHubUnavailableError,
    PausedError,
    SourceError,
    TemporaryError,
    UnavailableError,
)

# Operators filter their logs by this name, so it does not follow the module.
logger = logging.getLogger("hud.services.working")

RETRY_SECONDS = (2, 8, 30, 120, 600, 1800, 7200)
MAX_TRIES_AFTER_BUG = 3
MAX_TRIES_AFTER_TIME_LIMIT = 3
LOW_DISK_WAIT = timedelta(minutes=5)
STORAGE_WAIT = timedelta(seconds=30)
HANDLERS: dict[str, Callable[[Work], None]] = {
    kind: handler for handlers in registered("tasks", "HANDLERS") for kind, handler in handlers.items()
}
"""The function that does each kind of work."""


class BlockedError(Exception):
    """Work cannot go on until a person fixes the network, the token or the disk. It stays queued."""


def within_budget() -> Q:
    """Return the condition on `Work` that matches what GitHub's budgets allow now."""
    allowed = ALL_WORK
    now = timezone.now()
    for installation, shared in budgets_in_use().items():
        budget = shared.current()
        paid_from_it = Q(needs_github=True, repository__installation=installation)
        if pause_end(budget, now):
            allowed &= ~paid_from_it
        elif not allows_backfill(budget, now):
            allowed &= ~(paid_from_it & Q(priority__gte=BACKFILL_PENALTY))
        if budget.write_locked_until and budget.write_locked_until > now:
            # One worker at a time writes, and the others go on reading.
            allowed &= ~(paid_from_it & Q(kind__in=GITHUB_WRITES))
    return allowed


def run_next_work(among: Q = ALL_WORK) -> bool:
    """Run the most urgent work item that matches `among`, and return whether there was one."""
    queue_deliveries()
    work = queue.claim(among & within_budget())
    if work is None:
        for budget in budgets_in_use().values():
            budget.flush()
        return False
    if work.tries > len(RETRY_SECONDS) + 1:
        queue.abandon(work, "the worker died on every try", retry_at=None)
        return True
    began = time.monotonic()
    problem = _perform(work)
    _log(work, problem, round(time.monotonic() - began, 3))
    return True


def _log(work: Work, problem: str | None, seconds: float) -> None:
    repository = work.repository.full_name
    outcome = problem or "done"
    fields: dict[str, object] = {
        "repository": repository,
        "queue": queue_of(work.kind),
        "kind": work.kind,
        "key": work.key,
        "try": work.tries,
        "seconds": seconds,
        "error": problem,
    }
    logger.info(
        "%s %s of %s in %.3f s: %s", work.kind, work.key, repository, seconds, outcome, extra={"fields": fields}
    )


def _perform(work: Work) -> str | None:
    """Call the item's handler, then finish, retry or give up the item. Return why it is not done, if it is not."""
    uncounted = {"tries": work.tries - 1}
    try:
        with renewing_lease(work), interrupted_after(time_limit_seconds(work.kind)):
            HANDLERS[work.kind](work)
    except LeaseLostError as error:
        return str(error)
    except TimeLimitError as error:
        logger.warning("%s (%s) was stopped", work.label, work.key, exc_info=True)
        return _retry_after_time_limit(work, str(error))
    except GitHubPausedError as error:
        budget_of(work.repository.installation).pause(error.until)
        queue.release(work, needs_github=True, **uncounted)
        return str(error)
    except PausedError as error:
        queue.release(work, due_at=error.until, **uncounted)
        return str(error)
    except GitHubUnavailableError as error:
        budget_of(work.repository.installation).pause_for(error)
        queue.release(work, needs_github=True, **uncounted)
        raise BlockedError(str(error)) from error
    except LowDiskError as error:
        queue.release(work, due_at=timezone.now() + LOW_DISK_WAIT, **uncounted)
        raise BlockedError(str(error)) from error
    except StorageError as error:
        queue.release(work, due_at=timezone.now() + STORAGE_WAIT, error=str(error), **uncounted)
        raise BlockedError(f"{error}. `hud doctor storage` tells when that is mended.") from error
    except (TemporaryError, UnavailableError) as error:
        return _retry(work, str(error), len(RETRY_SECONDS) + 1)
    except OperationalError as error:
        # A deadlock or a busy database, which the next try will not meet.
        cause = first_line(error)
        return _retry(work, f"the database refused: {cause}", len(RETRY_SECONDS) + 1)
    except SourceError as error:
        queue.release(work, set_aside=True, error=str(error))
        return str(error)
    except Exception as error:
        logger.exception("%s (%s) failed", work.label, work.key)
        return _retry(work, storable(f"{type(error).__name__}: {error}")[:500], MAX_TRIES_AFTER_BUG)
    except BaseException:
        # Stopped by a signal: the next worker need not wait for the lease to end.
        queue.release(work, **uncounted)
        raise
    else:
        queue.finish(work)
        queue.count_done(work)
        return None


def _retry(work: Work, error: str, max_tries: int) -> str:
    """Postpone a failed item for longer with each try, or give it up after the last. Return the error."""
    if work.tries >= max_tries:
        queue.release(work, set_aside=True, error=error)
    else:
        queue.release(work, due_at=_retry_time(work), error=error)
    return error


def _retry_after_time_limit(work: Work, error: str) -> str:
    """Postpone an item that was interrupted, or give it up after its last try. Return the error."""
    if not connection.in_atomic_block:
        # The interrupt may have come in the middle of a query.
        connection.close()
    queue.abandon(work, error, _retry_time(work) if work.tries < MAX_TRIES_AFTER_TIME_LIMIT else None)
    return error


def _retry_time(work: Work) -> datetime:
    return timezone.now() + timedelta(seconds=RETRY_SECONDS[work.tries - 1])


def reset_progress() -> None:
    """Reset the progress bar of each repository that has nothing to do."""
    busy = Work.objects.filter(set_aside=False, due_at__lte=timezone.now()).values("repository_id")
    Repository.objects.filter(work_done__gt=0).exclude(pk__in=busy).update(work_done=0)
