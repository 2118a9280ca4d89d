"""The `lanes` and `configs` routes."""

from dataclasses import replace

from django.http import HttpRequest
from ninja import Query, Router
from ninja.errors import HttpError

from hud.ci.models import Lane
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.lanes.queries.changes import lane_changes
from hud.lanes.queries.runs import ChangeRow, RunOfLane, change_row, runs_of_lane
from hud.lanes.queries.summaries import ConfigSummary, LaneDay, LaneSummary, config_summaries, lane_days, lane_summaries
from hud.lanes.queries.timings import Timing, lane_timings
from hud.ui.api.base import Page, get_repository_or_404, paginate
from hud.ui.api.filters import SelectionFilter, WindowFilter

router = Router(tags=["lanes"])


def get_lane_or_404(repository: Repository, lane_id: int) -> Lane:
    """Return the repository's lane with this id, or raise the API's 404."""
    lane = Lane.objects.filter(repository=repository, pk=lane_id).first()
    if lane:
        return lane
    raise HttpError(404, "This repository has no such lane.")


def _lane_selection(repository: Repository, lane_id: int, query: SelectionFilter) -> Selection:
    return replace(query.selection(repository), lanes=[get_lane_or_404(repository, lane_id).pk])


@router.get("/{owner}/{repo}/lanes", response=Page[LaneSummary], operation_id="hud_api_lanes_list_lanes")
def list_lanes(request: HttpRequest, owner: str, repo: str, query: Query[SelectionFilter]) -> object:
    """List lanes, those near their time limit first, then the slowest. Times and tests are medians over runs."""
    return paginate(lane_summaries(query.selection(get_repository_or_404(request, owner, repo))), query)


@router.get("/{owner}/{repo}/configs", response=Page[ConfigSummary], operation_id="hud_api_lanes_list_configs")
def list_configs(request: HttpRequest, owner: str, repo: str, query: Query[SelectionFilter]) -> object:
    """List the totals of each config and GPU family."""
    return paginate(config_summaries(query.selection(get_repository_or_404(request, owner, repo))), query)


@router.get("/{owner}/{repo}/configs/days", response=Page[LaneDay], operation_id="hud_api_lanes_list_config_days")
def list_config_days(request: HttpRequest, owner: str, repo: str, query: Query[SelectionFilter]) -> object:
    """List the totals of each config and UTC day."""
    return paginate(lane_days(query.selection(get_repository_or_404(request, owner, repo))), query)


@router.get(
    "/{owner}/{repo}/lanes/{lane_id}/runs", response=Page[RunOfLane], operation_id="hud_api_lanes_list_lane_runs"
)
def list_lane_runs(request: HttpRequest, owner: str, repo: str, lane_id: int, query: Query[SelectionFilter]) -> object:
    """List a lane's runs, newest first."""
    selection = _lane_selection(get_repository_or_404(request, owner, repo), lane_id, query)
    return paginate(runs_of_lane(selection), query, lambda row: RunOfLane(*row))


@router.get("/{owner}/{repo}/lanes/{lane_id}/days", response=Page[LaneDay], operation_id="hud_api_lanes_list_lane_days")
def list_lane_days(request: HttpRequest, owner: str, repo: str, lane_id: int, query: Query[SelectionFilter]) -> object:
    """List a lane's totals for each UTC day."""
    return paginate(lane_days(_lane_selection(get_repository_or_404(request, owner, repo), lane_id, query)), query)


@router.get(
    "/{owner}/{repo}/lanes/{lane_id}/changes", response=Page[ChangeRow], operation_id="hud_api_lanes_list_lane_changes"
)
def list_lane_changes(request: HttpRequest, owner: str, repo: str, lane_id: int, query: Query[WindowFilter]) -> object:
    """List a lane's lasting changes of shard count, pool and image, oldest first."""
    repository = get_repository_or_404(request, owner, repo)
    changes = lane_changes(query.selection(repository), [get_lane_or_404(repository, lane_id).pk])
    return paginate(changes, query, change_row)


@router.get(
    "/{owner}/{repo}/lanes/{lane_id}/timings", response=Page[Timing], operation_id="hud_api_lanes_list_lane_timings"
)
def list_lane_timings(
    request: HttpRequest, owner: str, repo: str, lane_id: int, query: Query[SelectionFilter]
) -> object:
    """List the times of every file, then of the slowest tests: at the end of the window, and at its start."""
    timings = lane_timings(_lane_selection(get_repository_or_404(request, owner, repo), lane_id, query))
    return paginate([*timings.files, *timings.tests], query)
