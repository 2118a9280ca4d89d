"""What people do to incidents. Each action is recorded, and raises ValueError with one line if it is refused.

`actor` is the signed-in user's name. Whether they may act is the caller's business.
"""

import re

from django.db import transaction
from django.utils import timezone

from hud.triage.models import Activity, Incident
from hud.triage.services.incident_merges import attach, detach, return_inherited_fields
from ingest.parsers.text import storable

MAX_NAME_LENGTH = 100
MAX_NOTE_LENGTH = 5000
GITHUB_ISSUE = re.compile(
    r"#?(?P<local>\d{1,9})|(?:(?:https?://)?[\w.:-]+/)??(?P<repo>[\w.-]+/[\w.-]+)"
    r"(?:#|/(?:issues|pull)/)(?P<number>\d{1,9})(?:[/?#]\S*)?",
    re.ASCII,
)
JIRA_KEY = re.compile(r"(?:HTTPS?://\S+?[/=])??(?P<key>[A-Z][A-Z0-9_]{1,30}-\d{1,9})/?(?:[?#&]\S*)?", re.ASCII)


def clean_single_line(text: str, name: str, longest: int, *, required: bool = True) -> str:
    """Return `text` on one line. Raise ValueError, calling it `name`, if it is too long, or required and empty."""
    text = " ".join(storable(text).split())
    if required and not text:
        raise ValueError(f"The {name} is empty.")
    if len(text) > longest:
        raise ValueError(f"The {name} is longer than {longest:,} characters.")
    return text


def record_activity(repository_id: int, actor: str, action: Activity.Action, text: str, **subject: object) -> Activity:
    """Record who did what. `subject` is the incident or job that it was done to."""
    return Activity.objects.create(
        repository_id=repository_id, actor=actor, action=action, text=text, at=timezone.now(), **subject
    )


@transaction.atomic
def assign_incident(incident: Incident, assignee: str, actor: str) -> None:
    """Assign an incident. An empty name unassigns it."""
    incident.assignee = clean_single_line(assignee, "assignee", MAX_NAME_LENGTH, required=False).removeprefix("@")
    incident.save(update_fields=["assignee"])
    text = f"assigned it to {incident.assignee}" if incident.assignee else "unassigned it"
    record_activity(incident.repository_id, actor, Activity.Action.ASSIGN, text, incident=incident)


def add_note(incident: Incident, text: str, actor: str) -> Activity:
    """Add a note to an incident, keeping its line breaks."""
    return record_activity(incident.repository_id, actor, Activity.Action.NOTE, _clean_note(text), incident=incident)


def edit_note(note: Activity, text: str, actor: str) -> None:
    """Replace a note's text. It keeps its author and its place, and shows who edited it."""
    text = _clean_note(text)
    if text != note.text:
        Activity.objects.filter(pk=note.pk).update(text=text, edited_at=timezone.now(), edited_by=actor)


@transaction.atomic
def delete_note(note: Activity, actor: str) -> None:
    """Delete a note, and record that it was deleted."""
    deleted, _ = Activity.objects.filter(pk=note.pk).delete()
    if deleted:
        text = "deleted a note" if actor == note.actor else f"deleted a note by {note.actor}"
        record_activity(note.repository_id, actor, Activity.Action.DELETE_NOTE, text, incident_id=note.incident_id)


def _clean_note(text: str) -> str:
    clean_single_line(text, "note", MAX_NOTE_LENGTH)
    return storable(text).strip()


@transaction.atomic
def link_incident(incident: Incident, reference: str, actor: str) -> None:
    """Link an incident to a GitHub issue (number, `owner/repo#N` or URL) or a Jira ticket (key or URL).

    An empty reference removes the link.
    """
    reference = clean_single_line(reference, "link", MAX_NOTE_LENGTH, required=False).strip("<>")
    issue = GITHUB_ISSUE.fullmatch(reference)
    ticket = JIRA_KEY.fullmatch(reference.upper())
    if issue:
        same_repository = issue["local"] or issue["repo"].lower() == incident.repository.full_name.lower()
        reference = f"{'' if same_repository else issue['repo']}#{int(issue['local'] or issue['number'])}"
    elif ticket:
        reference = ticket["key"]
    elif reference:
        raise ValueError("Give a GitHub issue, as #123 or its URL, or a Jira key such as ROCM-123.")
    incident.link = reference
    incident.save(update_fields=["link"])
    text = f"linked {reference}" if reference else "removed the link"
    record_activity(incident.repository_id, actor, Activity.Action.LINK, text, incident=incident)


@transaction.atomic
def merge_incident(incident: Incident, into: Incident, actor: str) -> None:
    """Merge one incident into another. Each keeps its failures, so that `unmerge_incident` can separate them.

    If only `incident` is open, `into` is merged into it instead, so that a resolved problem hides no open one.
    """
    if incident.repository_id != into.repository_id:
        raise ValueError("The two incidents belong to different repositories.")
    if incident.pk == into.pk:
        raise ValueError("An incident cannot be merged into itself.")
    locked = Incident.objects.select_for_update().order_by("pk").in_bulk([incident.pk, into.pk])
    for current in locked.values():
        if current.merged_into_id:
            raise ValueError(f"Incident {current.pk} is already merged into incident {current.merged_into_id}.")
        if current.withdrawn:
            raise ValueError(f"Incident {current.pk} was withdrawn.")
    part, leader = locked[incident.pk], locked[into.pk]
    if part.state == "open" and leader.state != "open":
        part, leader = leader, part
    attach(part, leader)
    text = f"merged incident {part.pk} into incident {leader.pk}"
    record_activity(incident.repository_id, actor, Activity.Action.MERGE, text, incident=part)
    incident.refresh_from_db()
    into.refresh_from_db()


@transaction.atomic
def unmerge_incident(incident: Incident, actor: str) -> None:
    """Separate an incident from the one that it was merged into. Those that it brought along leave with it."""
    incident.refresh_from_db()
    former = incident.merged_into
    if not former:
        raise ValueError(f"Incident {incident.pk} is not merged into another.")
    detach(incident)
    return_inherited_fields(former, incident)
    for each in (incident, former):
        text = f"separated incident {incident.pk} from incident {former.pk}"
        record_activity(incident.repository_id, actor, Activity.Action.UNMERGE, text, incident=each)
