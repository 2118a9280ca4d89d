"""Refreshes the stored backtest in the background, for the periods that somebody looks at."""

import time
from datetime import datetime, timedelta

from django.utils import timezone

from hud.ci.queries.selections import Selection
from hud.core.models import Work
from hud.core.models.work import LOWEST_PRIORITY, Priority, WorkKind
from hud.core.services import queue
from hud.core.services.bulk_save import save_changed
from hud.core.services.garbage_collection import fewer_collections
from hud.triage.models import BacktestJob
from hud.triage.queries.backtest import StoredBacktest, jobs_to_backtest
from hud.triage.services.backtest.cases import backtest_jobs

MAX_AGE = timedelta(hours=1)
TIME_SLICE_SECONDS = 20
PAUSE = timedelta(seconds=20)


def request_backtest(selection: Selection, stored: StoredBacktest) -> bool:
    """Queue a refresh if part of the stored backtest is missing or old, and return whether it is."""
    if not stored.waiting and not (stored.made_at and timezone.now() - stored.made_at > MAX_AGE):
        return False
    period = {"since": selection.since.isoformat(), "until": selection.until.isoformat()}
    work = queue.new_work(
        selection.repository, WorkKind.BACKTEST, "", Priority.REVIEW, needs_github=False, payload=period
    )
    work.priority = LOWEST_PRIORITY
    queue.enqueue([work])
    return True


@fewer_collections()
def refresh_backtest(work: Work) -> None:
    """Backtest the period's jobs that have no recent result, for one time slice, and postpone the rest."""
    since, until = (datetime.fromisoformat(work.payload[name]) for name in ("since", "until"))
    jobs = jobs_to_backtest(Selection(work.repository, since, until))
    job_ids = list(jobs.exclude(backtest__made_at__gte=work.happened_at - MAX_AGE).values_list("id", flat=True))
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    rows = []
    for row in backtest_jobs(work.repository, job_ids):
        rows.append(row)
        if time.monotonic() > deadline:
            queue.postpone(work, PAUSE)
            break
    save_changed(BacktestJob, rows)
