"""Decides when the steps of a round run: after all other work, unless the round's timer has prioritized them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from hud.ci.queries.selections import DEFAULT_LENGTH
from hud.core.models import Repository, Work
from hud.core.models.work import LOWEST_PRIORITY, ROUND_STEPS, Priority, WorkKind
from hud.core.services import queue
from hud.core.services.rollups import mark_stale
from hud.triage.services.changes import MIN_WAIT, PRIORITIZE_KEY, TRIAGE_KEY, prioritize_triage_work

PAUSE_PER_SECOND = 30
"""Between rounds in a backfill, which holds triage to a small share of the time however long the backfill gets."""


def paused() -> Q:
    """Match the steps that wait only so that a busy repository does not repeat them for every job."""
    return Q(kind__in=(WorkKind.HOSTS, WorkKind.KEPT_LISTS), tries=0, due_at__gt=timezone.now())


def end_pauses(among: Q) -> bool:
    """Make the paused steps due, for a process that is about to exit. Return whether there were any.

    The lists of other windows than the default go on waiting, since they take long and are seldom read.
    """
    wanted = Q(kind=WorkKind.HOSTS) | Q(key=str(DEFAULT_LENGTH.days))
    return bool(Work.objects.filter(among, paused(), wanted).update(due_at=timezone.now()))


def prioritize_round(repository: Repository) -> None:
    """Move the next round, and the steps that are left of earlier ones, ahead of downloads."""
    planning = Work.objects.filter(repository=repository, kind=WorkKind.TRIAGE, key=TRIAGE_KEY)
    planning.filter(priority__gt=Priority.LISTING).update(priority=Priority.LISTING)
    _prioritize_steps(repository)


def _prioritize_steps(repository: Repository) -> None:
    steps = Work.objects.filter(repository=repository, kind__in=ROUND_STEPS, priority__gt=LOWEST_PRIORITY)
    # A paused step would keep its priority, and later go before a new job's verdict.
    steps.exclude(paused()).update(priority=F("priority") - (LOWEST_PRIORITY - Priority.LISTING))


@contextmanager
def round_step(work: Work) -> Iterator[None]:
    """Run a step. If it was prioritized, so are those that follow it, and it postpones the next round's timer."""
    began = time.monotonic()
    yield
    if work.priority < LOWEST_PRIORITY:
        _prioritize_steps(work.repository)
        queue.enqueue([prioritize_triage_work(work.repository, MIN_WAIT)])
        pause = timedelta(seconds=PAUSE_PER_SECOND * (time.monotonic() - began))
        timer = Work.objects.filter(repository_id=work.repository_id, kind=WorkKind.TRIAGE, key=PRIORITIZE_KEY)
        timer.update(due_at=F("due_at") + pause)


def request_incidents(repository: Repository) -> None:
    """Queue the step that ends a round, by updating the incidents."""
    mark_stale(repository, WorkKind.PLAN_INCIDENTS, [""])


def end_round(repository: Repository) -> None:
    """Delete the timer, unless another round is waiting or other work would keep one waiting."""
    triage = Work.objects.filter(repository=repository, kind=WorkKind.TRIAGE)
    busy = queue.due_work(timezone.now()).exclude(kind__in=(WorkKind.TRIAGE, *ROUND_STEPS)).exists()
    if not busy and not triage.filter(key=TRIAGE_KEY).exists():
        triage.filter(key=PRIORITIZE_KEY).delete()
