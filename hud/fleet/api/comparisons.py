"""The `comparison` and `changes` routes."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError

from hud.core.models import Repository
from hud.fleet.analysis.comparison import Difference, Outcome
from hud.fleet.queries.comparison_sides import parse_sides
from hud.fleet.queries.comparisons import RunComparison, compare_sides
from hud.fleet.queries.one_sided_tests import OneSidedTest, one_sided_tests_by_file
from hud.lanes.analysis.changes import Aspect
from hud.lanes.queries.changes import FleetChange, fleet_changes
from hud.ui.api.base import Page, Paging, get_repository_or_404, paginate
from hud.ui.api.filters import WindowFilter

router = Router(tags=["comparisons"])


class SidesFilter(Schema):
    """The two sets of runs to compare."""

    change: str = Field("", description="The id of an item of `changes`. It stands for all the rest.")
    a_since: str = Field("", description="A date or a time, in UTC unless it names a zone.")
    a_until: str = Field("", description="A date includes its whole day; a time is the first moment left out.")
    a_pool: str = ""
    a_branch: str = ""
    a_pr: str = ""
    b_since: str = ""
    b_until: str = ""
    b_pool: str = ""
    b_branch: str = ""
    b_pr: str = ""
    branch: str = Field("", description="For a side that names none.")
    gpu: str = ""
    config: str = ""
    workflow: list[str] = Field(default_factory=list)

    def comparison(self, repository: Repository) -> RunComparison:
        """Compare the two sides, or raise a 422 that names the invalid parameter."""
        given = {name: value for name, value in self.dict().items() if value and isinstance(value, str)}
        try:
            sides = parse_sides(repository, given, self.workflow)
        except ValueError as error:
            raise HttpError(422, str(error)) from None
        return compare_sides(sides)


class TestsFilter(SidesFilter, Paging):
    """The two sets of runs to compare, and a page of the tests."""


class SideItem(Schema):
    """One side of a comparison."""

    name: str
    since: datetime
    until: datetime
    gpu: str | None
    config: str | None
    branch: str | None
    pool: str | None
    pr: int | None
    workflows: list[str]
    runs: int
    tests_only_here: int | None = Field(description="Null if a side has no run with all its reports.")
    runs_read_for_tests: list[int]


class ComparisonItem(Schema):
    """Side B against side A."""

    summary: str
    outcome: Outcome
    a: SideItem
    b: SideItem
    differences: list[Difference]
    by_workflow: list[Difference]
    same_work: bool
    workflows_left_out: list[str]
    lanes_not_read_for_tests: list[str]
    skipped_jobs: int


class MoveItem(Schema):
    """One lane's change of pool, shard count or image."""

    lane: str
    aspect: Aspect
    old: str
    new: str
    at: datetime


class ChangeItem(Schema):
    """Lane changes that happened together."""

    id: int
    title: str
    at: datetime
    sha: str
    workflows: list[str]
    moves: list[MoveItem]


@router.get("/{owner}/{repo}/comparison", response=ComparisonItem, operation_id="hud_api_comparisons_get_comparison")
def get_comparison(request: HttpRequest, owner: str, repo: str, query: Query[SidesFilter]) -> object:
    """Compare side B with side A, with 95% intervals. By default, the last seven days with the seven before."""
    comparison = query.comparison(get_repository_or_404(request, owner, repo))
    sides = {"a": _side_item(comparison, 0), "b": _side_item(comparison, 1)}
    computed = {name: getattr(comparison, name) for name in ("summary", "outcome", "differences", "by_workflow")}
    return vars(comparison) | sides | computed | {"lanes_not_read_for_tests": comparison.coverage.unread_lanes}


def _side_item(comparison: RunComparison, index: int) -> dict[str, object]:
    """Return the fields of `SideItem` for side A (index 0) or side B (index 1)."""
    side = (comparison.sides.a, comparison.sides.b)[index]
    coverage = comparison.coverage
    return {
        **{name: getattr(side, name) or None for name in ("since", "until", "gpu", "config", "branch", "pool")},
        "name": comparison.sides.names[index],
        "pr": side.pull,
        "workflows": sorted({run.workflow for run in comparison.runs[index]}),
        "runs": len(comparison.runs[index]),
        "tests_only_here": (coverage.only_a, coverage.only_b)[index] if coverage.is_known else None,
        "runs_read_for_tests": list(coverage.runs[index]),
    }


@router.get(
    "/{owner}/{repo}/comparison/tests",
    response=Page[OneSidedTest],
    operation_id="hud_api_comparisons_list_one_sided_tests",
)
def list_one_sided_tests(request: HttpRequest, owner: str, repo: str, query: Query[TestsFilter]) -> object:
    """List the tests that ran on one side only."""
    files = query.comparison(get_repository_or_404(request, owner, repo)).coverage.files
    return paginate([test for tests in one_sided_tests_by_file(files) for test in tests], query)


@router.get("/{owner}/{repo}/changes", response=Page[ChangeItem], operation_id="hud_api_comparisons_list_changes")
def list_changes(request: HttpRequest, owner: str, repo: str, query: Query[WindowFilter]) -> object:
    """List the changes of pool, shard count or image on trunk, newest first."""
    repository = get_repository_or_404(request, owner, repo)
    return paginate(fleet_changes(query.selection(repository)), query, _change_item)


def _change_item(change: FleetChange) -> dict[str, object]:
    return {
        "id": change.id,
        "title": change.title,
        "at": change.began_at,
        "sha": change.sha,
        "workflows": change.workflows,
        "moves": [vars(move) | {"lane": move.lane.name} for move in change.changes],
    }
