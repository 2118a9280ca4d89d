"""The routes of one incident: reading it, changing it, its notes, and quarantining its tests."""

from datetime import datetime

from django.db import transaction
from django.http import HttpRequest
from ninja import Field, Router, Schema
from ninja.errors import HttpError
from pydantic import AliasChoices

from hud.accounts.queries import may_administer
from hud.accounts.services.tokens import token_has_right
from hud.core.models import Repository
from hud.triage.api.incidents import IncidentItem, incident_item
from hud.triage.api.waivers import WaiverDuration
from hud.triage.models import Activity, Incident
from hud.triage.queries.incidents import incident_activity, incident_summary
from hud.triage.queries.waiver_items import WaiverItem
from hud.triage.queries.waivers import open_waivers
from hud.triage.services import incident_actions
from hud.triage.services.quarantine import quarantine_incident
from hud.ui.api.base import Page, get_repository_or_404, get_row_or_404
from hud.ui.api.changes import TRIAGE, Body, requested_change, token_of

router = Router(tags=["incidents"])


class NoteItem(Schema):
    id: int
    actor: str
    text: str
    at: datetime
    edited_at: datetime | None


class ActivityItem(NoteItem):
    action: str


class IncidentDetails(IncidentItem):
    notes: list[NoteItem]
    activity: list[ActivityItem] = Field(description="Who did what, other than writing notes.")
    merged: list[int] = Field(description="The incidents that were merged into it.")
    merged_into: int | None
    withdrawn: bool
    superseded_by: int | None


class IncidentChanges(Body):
    """A field that is left out stays as it is, and null clears one."""

    assignee: str | None = None
    link: str | None = Field(None, description="A GitHub issue or a Jira ticket.")
    note: str | None = Field(None, description="Adds a note.", validation_alias=AliasChoices("note", "notes"))
    merged_into: int | None = Field(None, description="Merges it into that incident; null separates it.")


class NoteText(Body):
    text: str


class QuarantineTerms(WaiverDuration):
    owner: str


def _details(repository: Repository, incident_id: int) -> dict[str, object]:
    incident = get_row_or_404(Incident, repository, incident_id)
    summary = incident_summary(incident)
    activity = list(incident_activity(summary))
    return incident_item(summary) | {
        "notes": [entry for entry in activity if entry.action == Activity.Action.NOTE],
        "activity": [entry for entry in activity if entry.action != Activity.Action.NOTE],
        "merged": [part.pk for part in summary.merged],
        "merged_into": incident.merged_into_id,
        "withdrawn": incident.withdrawn,
        "superseded_by": incident.superseded_by_id,
    }


@router.get("/{owner}/{repo}/incidents/{int:incident_id}", response=IncidentDetails)
def get_incident(request: HttpRequest, owner: str, repo: str, incident_id: int) -> object:
    """One incident, with its notes and who did what."""
    return _details(get_repository_or_404(request, owner, repo), incident_id)


@router.patch("/{owner}/{repo}/incidents/{int:incident_id}", response=IncidentDetails, auth=TRIAGE)
def patch_incident(request: HttpRequest, owner: str, repo: str, incident_id: int, body: IncidentChanges) -> object:
    """Assign, link, annotate, merge or separate an incident. If one change is refused, none is made."""
    given = body.model_fields_set
    with requested_change(request) as (repository, actor), transaction.atomic():
        incident = get_row_or_404(Incident, repository, incident_id)
        if "assignee" in given and (body.assignee or "").removeprefix("@") != incident.assignee:
            incident_actions.assign_incident(incident, body.assignee or "", actor)
        if "link" in given and (body.link or "") != incident.link:
            incident_actions.link_incident(incident, body.link or "", actor)
        if body.note is not None and not _is_latest_note(incident, body.note, actor):
            incident_actions.add_note(incident, body.note, actor)
        if "merged_into" in given and body.merged_into != incident.merged_into_id:
            if body.merged_into is None:
                incident_actions.unmerge_incident(incident, actor)
            else:
                into = get_row_or_404(Incident, repository, body.merged_into)
                incident_actions.merge_incident(incident, into, actor)
    return _details(repository, incident_id)


def _is_latest_note(incident: Incident, text: str, actor: str) -> bool:
    """Return whether the actor's latest note has this text, as it does when a request is retried."""
    latest = incident.activity.filter(action=Activity.Action.NOTE, actor=actor).last()
    return latest is not None and latest.text == text.strip()


def _changeable_note(request: HttpRequest, incident_id: int, note_id: int) -> Activity:
    """Return the note if the token wrote it, or its maker is an administrator. Otherwise answer 403 or 404."""
    token = token_of(request)
    notes = incident_activity(incident_summary(get_row_or_404(Incident, token.repository, incident_id)))
    note = notes.filter(action=Activity.Action.NOTE, pk=note_id).first()
    if not note:
        raise HttpError(404, f"The incident has no note {note_id}.")
    if note.actor != token.actor and not token_has_right(token, may_administer):
        raise HttpError(403, "Only its author or an administrator may change a note.")
    return note


@router.patch("/{owner}/{repo}/incidents/{int:incident_id}/notes/{int:note_id}", response=IncidentDetails, auth=TRIAGE)
def patch_note(request: HttpRequest, owner: str, repo: str, incident_id: int, note_id: int, body: NoteText) -> object:
    """Replace a note's text."""
    with requested_change(request) as (repository, actor):
        incident_actions.edit_note(_changeable_note(request, incident_id, note_id), body.text, actor)
    return _details(repository, incident_id)


@router.delete("/{owner}/{repo}/incidents/{int:incident_id}/notes/{int:note_id}", response=IncidentDetails, auth=TRIAGE)
def delete_note(request: HttpRequest, owner: str, repo: str, incident_id: int, note_id: int) -> object:
    """Delete a note."""
    with requested_change(request) as (repository, actor):
        incident_actions.delete_note(_changeable_note(request, incident_id, note_id), actor)
    return _details(repository, incident_id)


@router.post("/{owner}/{repo}/incidents/{int:incident_id}/quarantine", response=Page[WaiverItem], auth=TRIAGE)
def quarantine(request: HttpRequest, owner: str, repo: str, incident_id: int, body: QuarantineTerms) -> object:
    """Waive each test of a flaky incident that has no waiver yet. Answers with its tests' open waivers."""
    with requested_change(request) as (repository, actor):
        incident = get_row_or_404(Incident, repository, incident_id)
        quarantine_incident(incident, body.owner, body.days, actor)
    waivers = open_waivers(repository).filter(issue=None, test__in=incident_summary(incident).tests)
    return {"items": [WaiverItem.of(repository, waiver) for waiver in waivers], "count": len(waivers)}
