"""The buttons that file, update and close an incident's issue."""

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_write_to_github
from hud.accounts.views.decorators import requires
from hud.bot.services.incident_issues import request_closing, request_filing
from hud.core.links import page_url
from hud.core.models import Repository
from hud.triage.models import Incident
from hud.ui.views.base import repository_page, try_action


@require_POST
@repository_page
@requires(may_write_to_github)
def change_incident_issue(request: HttpRequest, repository: Repository, incident_id: int) -> HttpResponseBase:
    """Queue filing or updating an incident's issue, or closing it if the `close` button was pressed."""
    incident = get_object_or_404(Incident, repository=repository, pk=incident_id)
    change = request_closing if "close" in request.POST else request_filing
    try_action(request, lambda: change(incident, request.user.get_username()))
    return redirect(page_url(repository, "incident", incident_id))
