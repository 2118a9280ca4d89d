"""The `tests` route."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router, Schema

from hud.triage.analysis.test_states import TestState
from hud.triage.queries.test_catalogue import TestCatalogue
from hud.triage.queries.test_states import TestSummary
from hud.ui.api.base import Page, get_repository_or_404
from hud.ui.api.filters import WindowFilter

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


class TestFilter(WindowFilter):
    state: TestState | None = None


def _item(summary: TestSummary) -> dict[str, object]:
    """Return the API's fields for a test."""
    return vars(summary.assessment) | {name: getattr(summary, name) for name in ("test", "gpu", "runs", "failures")}


@router.get("/{owner}/{repo}/tests", response=Page[TestItem], operation_id="hud_api_tests_list_tests")
def list_tests(request: HttpRequest, owner: str, repo: str, query: Query[TestFilter]) -> object:
    """One item for each test and GPU family: broken ones first, then the costliest, then those that never failed."""
    repository = get_repository_or_404(request, owner, repo)
    catalogue = TestCatalogue(query.selection(repository), query.state)
    return {"items": [_item(item) for item in catalogue.page(query.offset, query.limit)], "count": catalogue.count()}
