"""Reads the backtest that a worker has stored."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from hud.ci.models import JobQuerySet
from hud.ci.queries.results import pruned_until
from hud.ci.queries.selections import Selection
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.outcomes import LaterOutcome
from hud.triage.analysis.scores import Backtest, BacktestCase, Judge
from hud.triage.models import BacktestJob
from ingest.records.ci import Origin


class StoredBacktest(NamedTuple):
    """A selection's backtest, the age of its oldest part, and the number of failed jobs that it does not cover yet."""

    backtest: Backtest
    made_at: datetime | None
    waiting: int


def jobs_to_backtest(selection: Selection) -> JobQuerySet:
    """Return the selection's failed jobs of pull requests, newest first, unless their results have been pruned."""
    jobs = selection.jobs().filter(failed=True, origin=Origin.PULL, pull__isnull=False).finished().evidence()
    return jobs.filter(created_at__gt=pruned_until(selection.repository)).order_by("-created_at", "-id")


def stored_backtest(selection: Selection) -> StoredBacktest:
    """Return what is stored of the selection's backtest."""
    jobs = jobs_to_backtest(selection)
    rows = list(BacktestJob.objects.filter(job__in=jobs).order_by("-job__created_at", "-job_id"))
    made_at = min((row.made_at for row in rows), default=None)
    return StoredBacktest(backtest_of(rows), made_at, jobs.count() - len(rows))


def backtest_of(rows: Iterable[BacktestJob]) -> Backtest:
    """Gather the cases of jobs' rows, saved or not."""
    rows = list(rows)
    failures = [_case(fields) for row in rows for fields in row.failures]
    return Backtest(len(rows), failures, [_case(row.whole) for row in rows if row.whole])


def _case(fields: dict[str, Any]) -> BacktestCase:
    verdicts = {Judge(judge): Verdict(verdict) for judge, verdict in fields["verdicts"].items()}
    parsed: dict[str, Any] = {"outcome": LaterOutcome(fields["outcome"]), "verdicts": verdicts}
    return BacktestCase(**fields | parsed)
