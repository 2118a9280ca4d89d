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
        given = {name: value for name, value in self.dict().items() if value and isinstance(value, str)}
        try:
            sides = parse_sides(repository, given, self.workflow)
        except ValueError as error:
            raise HttpError(422, str(error)) from None
        return compare_sides(sides)


class TestsFilter(SidesFilter, Paging):
    pass


class SideItem(Schema):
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
    lane: str
    aspect: Aspect
    old: str
    new: str
    at: datetime


class ChangeItem(Schema):
    id: int
    title: str
    at: datetime
    sha: str
    workflows: list[str]
    moves: list[MoveItem]


@router.get("/{owner}/{repo}/comparison", response=ComparisonItem, operation_id="hud_api_comparisons_get_comparison")
def get_comparison(request: HttpRequest, owner: str, repo: str, query: Query[SidesFilter]) -> object:
    """Side B against side A, with 95% intervals. By default, the last seven days against the seven before."""
    found = query.comparison(get_repository_or_404(request, owner, repo))
    sides = {"a": _side(found, 0), "b": _side(found, 1)}
    worked_out = {name: getattr(found, name) for name in ("summary", "outcome", "differences", "by_workflow")}
    return vars(found) | sides | worked_out | {"lanes_not_read_for_tests": found.coverage.unread_lanes}


def _side(found: RunComparison, place: int) -> dict[str, object]:
    side = (found.sides.a, found.sides.b)[place]
    coverage = found.coverage
    return {
        **{name: getattr(side, name) or None for name in ("since", "until", "gpu", "config", "branch", "pool")},
        "name": found.sides.names[place],
        "pr": side.pull,
        "workflows": sorted({run.workflow for run in found.runs[place]}),
        "runs": len(found.runs[place]),
        "tests_only_here": (coverage.only_a, coverage.only_b)[place] if coverage.is_known else None,
        "runs_read_for_tests": list(coverage.runs[place]),
    }


@router.get(
    "/{owner}/{repo}/comparison/tests",
    response=Page[OneSidedTest],
    operation_id="hud_api_comparisons_list_one_sided_tests",
)
def list_one_sided_tests(request: HttpRequest, owner: str, repo: str, query: Query[TestsFilter]) -> object:
    """The tests that ran on one side only."""
    files = query.comparison(get_repository_or_404(request, owner, repo)).coverage.files
    return paginate([test for own in one_sided_tests_by_file(files) for test in own], query)


@router.get("/{owner}/{repo}/changes", response=Page[ChangeItem], operation_id="hud_api_comparisons_list_changes")
def list_changes(request: HttpRequest, owner: str, repo: str, query: Query[WindowFilter]) -> object:
    """Changes of pool, shard count or image on trunk, newest first."""
    repository = get_repository_or_404(request, owner, repo)
    return paginate(fleet_changes(repository, query.window(repository)), query, _change)


def _change(item: FleetChange) -> dict[str, object]:
    moves = [vars(change) | {"lane": change.lane.name} for change in item.changes]
    named = {name: getattr(item, name) for name in ("id", "title", "sha", "workflows")}
    return named | {"at": item.began_at, "moves": moves}
