"""The pages and actions for people's decisions on incidents, verdicts and waivers."""

from datetime import timedelta

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_administer, may_triage
from hud.accounts.views.decorators import requires
from hud.ci.models import Job, Lane
from hud.ci.queries.filters import filter_choices
from hud.ci.queries.selections import Selection
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.triage.forms import IncidentChangeForm, NoteForm, OverruleForm, WaiverForm
from hud.triage.models import Incident, Waiver
from hud.triage.queries.waiver_rates import waived_failure_rates
from hud.triage.queries.waivers import open_waivers
from hud.triage.services import incident_actions
from hud.triage.services.overrules import overrule_verdict, restore_verdict
from hud.triage.services.waivers import add_waiver, end_waiver
from hud.ui.views.base import render_page, repository_page, try_action
from hud.ui.views.submitting import submit_once
from hud.ui.views.tables import build_table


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


@repository_page
def waivers_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """List the open waivers, and add one when the form is posted."""
    initial = {"owner": request.user.get_username(), "test": request.GET.get("test", "")}
    form = WaiverForm(request.POST if request.method == "POST" else None, initial=initial, label_suffix="")
    if not filter_choices(repository).gpus:
        del form.fields["gpus"]
    if form.is_bound:
        response = _add_waiver(request, repository, form)
        if response:
            return response
    # Disabled tests have a page of their own.
    waivers = build_table(
        request, open_waivers(repository).filter(disables=False) | open_waivers(repository).filter(test=""), {}
    )
    rates = waived_failure_rates(Selection.latest(repository), waivers.page)
    return render_page(
        request,
        repository,
        "triage/waivers.html",
        form=form,
        waivers=waivers,
        rows=[(waiver, rates.get(waiver.pk, ())) for waiver in waivers.page],
        lanes=sorted(lane.name for lane in Lane.objects.filter(repository=repository)),
    )


def _add_waiver(request: HttpRequest, repository: Repository, form: WaiverForm) -> HttpResponseBase | None:
    """Add the waiver and return a redirect, or return None with the errors on the form."""
    if not may_triage(request.user, repository):
        raise PermissionDenied
    if not form.is_valid():
        return None
    given = dict(form.cleaned_data)
    expires_at = timezone.now() + timedelta(days=given.pop("days"))
    gpus = given.pop("gpus", "").replace(",", " ").split()
    actor = request.user.get_username()
    try:
        submit_once(request, lambda: add_waiver(repository, expires_at=expires_at, gpus=gpus, actor=actor, **given))
    except ValueError as error:
        form.add_error(None, str(error))
        return None
    notify_workers_on_commit()
    return redirect(page_url(repository, "waivers"))


@require_POST
@repository_page
@requires(may_triage)
def end_waiver_view(request: HttpRequest, repository: Repository, waiver_id: int) -> HttpResponseBase:
    """End a local waiver, and return to the list."""
    waiver = get_object_or_404(Waiver, repository=repository, pk=waiver_id)
    try_action(request, lambda: end_waiver(waiver, request.user.get_username()))
    return redirect(page_url(repository, "waivers"))
