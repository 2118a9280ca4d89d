"""The routes of an incident's GitHub issue."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Router, Schema, Status

from hud.bot.api.writes import ActionItem
from hud.bot.models import BotAction
from hud.bot.services.incident_issue_text import issue_content
from hud.bot.services.incident_issues import KINDS, issue_of_incident, request_closing, request_filing
from hud.triage.models import Incident
from hud.triage.queries.incidents import incident_summary
from hud.ui.api.base import get_repository_or_404, get_row_or_404
from hud.ui.api.changes import TRIAGE_ON_GITHUB, requested_change

router = Router(tags=["incidents"])

PATH = "/{owner}/{repo}/incidents/{int:incident_id}/issue"
MAX_CHANGES = 20


class IncidentIssueItem(Schema):
    number: int | None = Field(description="Null until it is filed.")
    closed_at: datetime | None = Field(description="When GPU HUD closed it.")
    title: str
    body: str = Field(description="The text as it would be written now.")
    changes: list[ActionItem] = Field(description="The latest first.")


def _item(incident: Incident) -> dict[str, object]:
    issue = issue_of_incident(incident)
    content = issue_content(incident_summary(incident))
    return {
        "number": issue and issue.number,
        "closed_at": issue and issue.closed_at,
        "title": content.title,
        "body": content.body,
        "changes": list(BotAction.objects.filter(incident=incident, kind__in=KINDS)[:MAX_CHANGES]),
    }


@router.get(PATH, response=IncidentIssueItem, url_name="change-incident-issue")
def get_incident_issue(request: HttpRequest, owner: str, repo: str, incident_id: int) -> object:
    """An incident's GitHub issue: its text, its number once it is filed, and the changes that were asked for."""
    return _item(get_row_or_404(Incident, get_repository_or_404(request, owner, repo), incident_id))


@router.post(PATH, auth=TRIAGE_ON_GITHUB, response={202: IncidentIssueItem}, url_name="change-incident-issue")
def file_incident_issue(request: HttpRequest, owner: str, repo: str, incident_id: int) -> object:
    """Queue filing an incident's issue, reopening it, or bringing it up to date."""
    with requested_change(request) as (repository, actor):
        incident = get_row_or_404(Incident, repository, incident_id)
        request_filing(incident, actor)
        return Status(202, _item(incident))


@router.delete(PATH, auth=TRIAGE_ON_GITHUB, response={202: IncidentIssueItem}, url_name="change-incident-issue")
def close_incident_issue(request: HttpRequest, owner: str, repo: str, incident_id: int) -> object:
    """Queue closing an incident's issue, even without passes."""
    with requested_change(request) as (repository, actor):
        incident = get_row_or_404(Incident, repository, incident_id)
        request_closing(incident, actor)
        return Status(202, _item(incident))
