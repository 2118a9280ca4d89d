"""The `hosts` route."""

from django.http import HttpRequest
from ninja import Query, Router

from hud.fleet.queries.host_activity import HostRow, host_rows
from hud.triage.queries.hosts import host_summaries
from hud.ui.api.base import Page, get_repository_or_404, paginate
from hud.ui.api.filters import SelectionFilter

router = Router(tags=["hosts"])


@router.get("/{owner}/{repo}/hosts", response=Page[HostRow], operation_id="hud_api_hosts_list_hosts")
def list_hosts(request: HttpRequest, owner: str, repo: str, query: Query[SelectionFilter]) -> object:
    """List hosts, suspects first. A machine behind pods is named after the lowest UUID of its GPUs."""
    repository = get_repository_or_404(request, owner, repo)
    selection = query.selection(repository)
    rows = host_rows(selection, host_summaries(selection))
    return paginate(rows, query)
