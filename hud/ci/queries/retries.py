"""Tests that failed and then passed within one job."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Max

from hud.ci.models import ReportedError
from hud.ci.queries.filters import Filters
from hud.core.models import Repository
from ingest.records.results import Outcome


@dataclass(frozen=True)
class RetriedTest:
    test: str
    runs: int
    last_seen: datetime
    last_run_id: int


def retried_in_runs(repository: Repository, filters: Filters) -> list[RetriedTest]:
    """From the reports that name no job. Those have no hardware or lane, so test states cannot count them."""
    errors = ReportedError.objects.filter(
        report__run__repository=repository,
        report__job=None,
        report__run__created_at__gte=filters.since,
        report__run__from_fork=False,
        outcome=Outcome.FLAKY,
    )
    rows = errors.values_list("test").annotate(Count("id"), Max("report__run__created_at"), Max("report__run_id"))
    return sorted((RetriedTest(*row) for row in rows), key=lambda test: (-test.runs, test.test))
