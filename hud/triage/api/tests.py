"""The `tests` routes: every test's state, and one test's history."""

import sys
from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError

from hud.ci.models import Failure
from hud.core.analysis.verdicts import Verdict
from hud.owners.queries import file_owners, owners_in
from hud.triage.analysis.test_states import TestState
from hud.triage.queries.jobs import verdict_of
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_catalogue import TestCatalogue
from hud.triage.queries.test_runs import TestRun, runs_of_test
from hud.triage.queries.test_states import TestSummary
from hud.ui.api.base import Page, get_repository_or_404, paginate
from hud.ui.api.filters import OwnerFilter, SelectionFilter

router = Router(tags=["tests"])


class TestItem(Schema):
    test: str
    gpu: str | None
    state: TestState
    reason: str
    runs: int
    failures: int
    flakes: int
    flake_rate: float | None
    interval: tuple[float, float] | None
    gpu_hours: float
    pulls: list[int]
    began_at: datetime | None
    last_flake_at: datetime | None
    stopped: bool
    owners: list[str]


class TestFilter(OwnerFilter):
    state: TestState | None = None


def _item(summary: TestSummary) -> dict[str, object]:
    """Return the API's fields for a test."""
    return vars(summary.assessment) | {name: getattr(summary, name) for name in ("test", "gpu", "runs", "failures")}


@router.get("/{owner}/{repo}/tests", response=Page[TestItem], operation_id="hud_api_tests_list_tests")
def list_tests(request: HttpRequest, owner: str, repo: str, query: Query[TestFilter]) -> object:
    """One item for each test and GPU family: broken ones first, then the costliest, then those that never failed."""
    repository = get_repository_or_404(request, owner, repo)
    catalogue = TestCatalogue(query.selection(repository), query.state)
    owners = file_owners(repository)
    shown = catalogue.page(query.offset, query.limit)
    items = [_item(item) | {"owners": owners_in(owners, [item.test])} for item in shown]
    return {"items": items, "count": catalogue.count()}


class HistoryFilter(SelectionFilter):
    test: str = Field(description="The test's id.")


class TestRunItem(Schema):
    job: int
    at: datetime
    lane: str
    sha: str
    branch: str
    pr: int | None
    gpu: str | None
    host: str | None
    outcome: Literal["passed", "failed", "flaky", "skipped", "disabled"]
    seconds: float | None
    error: str | None
    signature: str | None
    verdict: Verdict | None


def _run_item(run: TestRun) -> dict[str, object]:
    """Return the API's fields for one run of a test."""
    job = run.job
    failure = run.failure
    return {name: getattr(job, name) for name in ("sha", "branch", "gpu", "host")} | {
        "job": job.id,
        "at": job.created_at,
        "lane": job.lane.name,
        "pr": job.pull,
        "outcome": run.outcome.name.lower(),
        "seconds": run.seconds,
        "error": failure and (failure.error or failure.text),
        "signature": failure and failure.signature,
        "verdict": failure and verdict_of(failure)[0],
    }


@router.get("/{owner}/{repo}/tests/history", response=Page[TestRunItem])
def list_test_runs(request: HttpRequest, owner: str, repo: str, query: Query[HistoryFilter]) -> object:
    """One test's runs in the period, newest first."""
    repository = get_repository_or_404(request, owner, repo)
    failures = Failure.objects.filter(repository=repository, test=query.test)
    if not stored_tests(repository, [query.test]) and not failures.exists():
        raise HttpError(404, "No stored report or log names this test.")
    return paginate(runs_of_test(query.selection(repository), query.test, limit=sys.maxsize), query, _run_item)
