"""The `incidents` route."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Query, Router, Schema

from hud.owners.queries import OwnersByFile, file_owners, owners_in
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.queries.incidents import IncidentSummary, incident_entries, summarize_entries
from hud.ui.api.base import Page, get_repository_or_404
from hud.ui.api.filters import OwnerFilter

router = Router(tags=["incidents"])

State = Literal["open", "resolved"]


class IncidentItem(Schema):
    id: int
    title: str
    reason: str
    kind: IncidentKind
    state: State
    resolution: str
    tests: list[str]
    hosts: list[str]
    gpus: list[str]
    pulls: list[int]
    failed_job_count: int
    gpu_hours: float
    first_seen: datetime
    last_seen: datetime
    suspect_commits: list[str]
    confirmed: bool
    suspects_incomplete: bool
    midpoint_sha: str | None
    environment_changes: list[str]
    fix_sha: str | None
    assignee: str | None
    owners: list[str]
    link: str | None


class IncidentFilter(OwnerFilter):
    kind: IncidentKind | None = None
    state: State | None = None


def incident_item(summary: IncidentSummary, owners: OwnersByFile | None = None) -> dict[str, object]:
    """Return the API's fields for an incident. Those that merging changes come from the summary."""
    item = {
        name: getattr(summary if hasattr(IncidentSummary, name) else summary.incident, name)
        for name in IncidentItem.model_fields.keys() - {"owners"}
    }
    item["owners"] = owners_in(
        file_owners(summary.incident.repository) if owners is None else owners, summary.owned_tests
    )
    return item | {name: item[name] or None for name in ("midpoint_sha", "fix_sha", "assignee", "link")}


@router.get("/{owner}/{repo}/incidents", response=Page[IncidentItem], operation_id="hud_api_incidents_list_incidents")
def list_incidents(request: HttpRequest, owner: str, repo: str, query: Query[IncidentFilter]) -> object:
    """Open ones first, then by impact. One that was merged into another is part of that one."""
    repository = get_repository_or_404(request, owner, repo)
    entries = incident_entries(query.selection(repository), kind=query.kind, state=query.state)
    shown = summarize_entries(entries[query.offset : query.offset + query.limit])
    owners = file_owners(repository)
    return {"items": [incident_item(summary, owners) for summary in shown], "count": len(entries)}
