"""The actions for people's decisions on incidents and verdicts."""

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_administer, may_triage
from hud.accounts.views.decorators import requires
from hud.ci.models import Job
from hud.core.links import page_url
from hud.core.models import Repository
from hud.triage.forms import IncidentChangeForm, NoteForm, OverruleForm
from hud.triage.models import Incident
from hud.triage.services import incident_actions
from hud.triage.services.overrules import overrule_verdict, restore_verdict
from hud.ui.views.base import repository_page, try_action


@require_POST
@repository_page
@requires(may_triage)
def change_incident(request: HttpRequest, repository: Repository, incident_id: int) -> HttpResponseBase:
    """Assign, annotate, link, merge or separate an incident, and return to its page."""
    incident = get_object_or_404(Incident, repository=repository, pk=incident_id)
    actor = request.user.get_username()
    form = IncidentChangeForm(request.POST)
    if not form.is_valid():
        raise Http404("There is no such change.")
    value = form.cleaned_data["value"]

    def change() -> None:
        match form.cleaned_data["change"]:
            case "assign":
                incident_actions.assign_incident(incident, value, actor)
            case "note":
                incident_actions.add_note(incident, value, actor)
            case "link":
                incident_actions.link_incident(incident, value, actor)
            case "merge":
                incident_actions.merge_incident(incident, form.other_incident(repository), actor)
            case "unmerge":
                incident_actions.unmerge_incident(form.other_incident(repository), actor)

    try_action(request, change)
    return redirect(page_url(repository, "incident", incident.pk))


@require_POST
@repository_page
@requires(may_triage)
def change_note(request: HttpRequest, repository: Repository, incident_id: int) -> HttpResponseBase:
    """Edit or delete a note, and return to the incident's page. Only its author or an administrator may."""
    incident = get_object_or_404(Incident, repository=repository, pk=incident_id)
    actor = request.user.get_username()
    form = NoteForm(request.POST)
    form.full_clean()

    def change() -> None:
        note = form.note_of(incident)
        if note.actor != actor and not may_administer(request.user, repository):
            raise PermissionDenied
        if form.deletes:
            incident_actions.delete_note(note, actor)
        else:
            incident_actions.edit_note(note, form.cleaned_data["text"], actor)

    try_action(request, change)
    return redirect(page_url(repository, "incident", incident.pk))


@require_POST
@repository_page
@requires(may_triage)
def change_verdict(request: HttpRequest, repository: Repository, job_id: int) -> HttpResponseBase:
    """Overrule the verdict on a job or on one of its failures, or take an overrule back, and return to the job."""
    job = get_object_or_404(Job, repository=repository, pk=job_id)
    actor = request.user.get_username()
    form = OverruleForm(request.POST)
    form.full_clean()

    def change() -> None:
        subject = form.subject(job)
        if form.restores:
            restore_verdict(subject, actor)
        else:
            overrule_verdict(subject, form.cleaned_data["verdict"], form.cleaned_data["reason"], actor)

    try_action(request, change)
    return redirect(page_url(repository, "job", job.pk))
