"""The `pools` route, and the history and timeline of a pool or a host."""

from datetime import date
from typing import Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from hud.core.models import Repository
from hud.fleet.queries.history import History, pool_or_host_history, pool_or_host_timeline
from hud.fleet.queries.host_timelines import Stint
from hud.fleet.queries.metric_rows import FigureRow
from hud.fleet.queries.pools import PoolRow, QueueNow, pools_overview
from hud.triage.analysis.hosts import HostState
from hud.triage.queries.hosts import HostSummary, pool_summaries
from hud.ui.api.base import Page, get_repository_or_404, paginate
from hud.ui.api.filters import SelectionFilter

router = Router(tags=["pools"])
MAX_JOBS = 2000


class SubjectFilter(SelectionFilter):
    """The usual filters, and the name of a pool or a host."""

    name: str = Field(min_length=1)


class PoolItem(Schema):
    """A pool's metrics, its queue now, and whether it fails more than expected."""

    name: str
    gpus: list[str]
    figures: FigureRow
    now: QueueNow
    most_at_once: int
    last_day: date
    # As for a host, over the selected jobs that passed or failed.
    pool: str
    gpu_uuids: list[str] = Field(default_factory=list)
    jobs: int = 0
    failures: int = 0
    expected_failures: float | None = None
    state: HostState = HostState.NOT_COMPARABLE
    reason: str = "None of its jobs has passed or failed."
    evidence_job_ids: list[int] = Field(default_factory=list)


@router.get("/{owner}/{repo}/pools", response=Page[PoolItem], operation_id="hud_api_pools_list_pools")
def list_pools(request: HttpRequest, owner: str, repo: str, query: Query[SelectionFilter]) -> object:
    """List pools (runner labels), the most GPU-hours first."""
    selection = query.selection(get_repository_or_404(request, owner, repo))
    overview = pools_overview(selection)
    summaries = {summary.name: summary for summary in pool_summaries(selection)}
    return paginate(overview.pools, query, lambda row: _pool_item(row, summaries.get(row.name)))


def _pool_item(row: PoolRow, summary: HostSummary | None) -> dict[str, object]:
    return (vars(summary) if summary else {}) | vars(row) | {"pool": row.name}


@router.get("/{owner}/{repo}/pools/history", response=History, operation_id="hud_api_pools_pool_history")
def pool_history(request: HttpRequest, owner: str, repo: str, query: Query[SubjectFilter]) -> object:
    """Return one pool's metrics by day and config, its concurrent jobs by hour, and its versions."""
    return pool_or_host_history(query.selection(get_repository_or_404(request, owner, repo)), "pool", query.name)


@router.get(
    "/{owner}/{repo}/hosts/history", response=History, tags=["hosts"], operation_id="hud_api_pools_host_history"
)
def host_history(request: HttpRequest, owner: str, repo: str, query: Query[SubjectFilter]) -> object:
    """Return one host's metrics by day and config, and its driver, ROCm and image versions."""
    return pool_or_host_history(query.selection(get_repository_or_404(request, owner, repo)), "host", query.name)


@router.get("/{owner}/{repo}/pools/timeline", response=Page[Stint], operation_id="hud_api_pools_pool_timeline")
def pool_timeline(request: HttpRequest, owner: str, repo: str, query: Query[SubjectFilter]) -> object:
    """List what the pool's hosts ran, newest first: 2,000 jobs at most, so go further back with `until`."""
    return _timeline_page(get_repository_or_404(request, owner, repo), "pool", query)


@router.get(
    "/{owner}/{repo}/hosts/timeline", response=Page[Stint], tags=["hosts"], operation_id="hud_api_pools_host_timeline"
)
def host_timeline(request: HttpRequest, owner: str, repo: str, query: Query[SubjectFilter]) -> object:
    """List what the host ran, newest first: 2,000 jobs at most, so go further back with `until`."""
    return _timeline_page(get_repository_or_404(request, owner, repo), "host", query)


def _timeline_page(repository: Repository, subject: Literal["pool", "host"], query: SubjectFilter) -> object:
    return paginate(pool_or_host_timeline(query.selection(repository), subject, query.name, MAX_JOBS), query)
