"""What people decide: about incidents, verdicts and waivers. And how the rules have fared against them."""

from datetime import timedelta

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_triage
from hud.accounts.views.decorators import requires
from hud.ci.models import Failure, Job, Lane
from hud.ci.queries.filters import filter_choices
from hud.ci.queries.windows import make_window
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.triage.models import Activity, Incident, Waiver
from hud.triage.queries.track_record import track_record
from hud.triage.queries.waiver_rates import waived_failure_rates
from hud.triage.queries.waivers import open_waivers
from hud.triage.services import incident_actions
from hud.triage.services.overrules import overrule_verdict, restore_verdict
from hud.triage.services.waivers import MAX_WAIVER_DURATION, add_waiver, end_waiver
from hud.ui.views.base import filter_bar, render_page, repository_page, try_action
from hud.ui.views.tables import build_table


@require_POST
@repository_page
@requires(may_triage)
def change_incident(request: HttpRequest, repository: Repository, incident_id: int) -> HttpResponseBase:
    incidents = Incident.objects.filter(repository=repository)
    incident = get_object_or_404(incidents, pk=incident_id)
    actor = request.user.get_username()
    value = request.POST.get("value", "")

    def other() -> Incident:
        found = value.isdecimal() and len(value) < 19 and incidents.filter(pk=int(value)).first()
        if found:
            return found
        raise ValueError("Choose an incident of this repository.")

    changes = {
        "assign": lambda: incident_actions.assign_incident(incident, value, actor),
        "note": lambda: incident_actions.add_note(incident, value, actor),
        "link": lambda: incident_actions.link_incident(incident, value, actor),
        "merge": lambda: incident_actions.merge_incident(incident, other(), actor),
        "unmerge": lambda: incident_actions.unmerge_incident(other(), actor),
    }
    change = changes.get(request.POST.get("change", ""))
    if not change:
        raise Http404("There is no such change.")
    try_action(request, change)
    return redirect(page_url(repository, "incident", incident.pk))


@require_POST
@repository_page
@requires(may_triage)
def change_verdict(request: HttpRequest, repository: Repository, job_id: int) -> HttpResponseBase:
    """Names a failure by its test and signature, which outlast the rebuilding of its row."""
    job = get_object_or_404(Job, repository=repository, pk=job_id)
    actor = request.user.get_username()
    form = request.POST

    def change() -> None:
        subject: Job | Failure | None = job
        digest = form.get("digest")
        if digest:
            subject = next(
                (f for f in job.failures.all() if (f.test or "", f.digest) == (form.get("test", ""), digest)), None
            )
        if subject is None:
            raise ValueError("The job has been explained again, and no longer has this failure.")
        if "restore" in form:
            restore_verdict(subject, actor)
        else:
            overrule_verdict(subject, form.get("verdict", ""), form.get("reason", ""), actor)

    try_action(request, change)
    return redirect(page_url(repository, "job", job.pk))


class WaiverForm(forms.Form):
    job_name = forms.CharField(
        label="Job", required=False, widget=forms.TextInput({"list": "lanes"}), help_text="As workflow / job (config)."
    )
    test = forms.CharField(label="Or one test", required=False, help_text="As file::Class::name.")
    gpus = forms.CharField(label="GPU families", required=False, help_text="Like mi200. Empty means all.")
    owner = forms.CharField(help_text="Who will make it unnecessary.")
    days = forms.IntegerField(
        label="Days until it expires", min_value=1, max_value=MAX_WAIVER_DURATION.days, initial=14
    )
    reason = forms.CharField()


@repository_page
def waivers_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    initial = {"owner": request.user.get_username(), "test": request.GET.get("test", "")}
    form = WaiverForm(request.POST if request.method == "POST" else None, initial=initial, label_suffix="")
    if not filter_choices(repository).gpus:
        del form.fields["gpus"]
    if form.is_bound and (response := _add_waiver(request, repository, form)):
        return response
    waivers = build_table(
        request, open_waivers(repository).filter(disables=False) | open_waivers(repository).filter(test=""), {}
    )
    rates = waived_failure_rates(repository, waivers.page, make_window(repository))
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
    if not may_triage(request.user, repository):
        raise PermissionDenied
    if not form.is_valid():
        return None
    given = dict(form.cleaned_data)
    expires_at = timezone.now() + timedelta(days=given.pop("days"))
    gpus = given.pop("gpus", "").replace(",", " ").split()
    try:
        add_waiver(repository, expires_at=expires_at, gpus=gpus, actor=request.user.get_username(), **given)
    except ValueError as error:
        form.add_error(None, str(error))
        return None
    notify_workers_on_commit()
    return redirect(page_url(repository, "waivers"))


@require_POST
@repository_page
@requires(may_triage)
def end_waiver_view(request: HttpRequest, repository: Repository, waiver_id: int) -> HttpResponseBase:
    waiver = get_object_or_404(Waiver, repository=repository, pk=waiver_id)
    try_action(request, lambda: end_waiver(waiver, request.user.get_username()))
    return redirect(page_url(repository, "waivers"))


@repository_page
def track_record_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    bar = filter_bar(request, repository, "days")
    record = track_record(repository, bar.filters.window)
    return render_page(
        request,
        repository,
        "triage/track_record.html",
        bar=bar,
        record=record,
        overrules=build_table(request, record.overrules, {}, prefix="overrule_", size=20),
        activity=build_table(
            request, Activity.objects.filter(repository=repository).order_by("-at", "-id"), {}, size=20
        ),
    )
