"""The page of waivers, and the buttons that add, renew and end one."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_triage
from hud.accounts.views.decorators import requires
from hud.ci.models import Lane
from hud.ci.queries.filters import filter_choices
from hud.ci.queries.selections import Selection
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.triage.analysis.skip_lists import SkipListFormat
from hud.triage.forms import QuarantineForm, WaiverForm
from hud.triage.models import Incident, Waiver
from hud.triage.queries.waived_tests import clean_runs_of, errors_shown
from hud.triage.queries.waiver_rates import waived_failure_rates
from hud.triage.queries.waivers import ended_waivers, expiring_waivers, open_waivers
from hud.triage.services.quarantine import DEFAULT_DAYS, quarantine_incident, waive
from hud.triage.services.waivers import end_waiver, renew_waiver
from hud.ui.views.base import render_page, repository_page, try_action
from hud.ui.views.submitting import submit_once
from hud.ui.views.tables import build_table


@repository_page
def waivers_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """List the open waivers and those that have ended, and add one when the form is posted."""
    test = request.GET.get("test", "")
    shown_errors = dict.fromkeys(error.signature for error in errors_shown(repository, test)) if test else ()
    initial = {"owner": request.user.get_username(), "test": test}
    form = WaiverForm(request.POST if request.method == "POST" else None, initial=initial, label_suffix="")
    gpus = filter_choices(repository).gpus
    if not gpus:
        del form.fields["gpus"]
    if form.is_bound:
        response = _add_waiver(request, repository, form)
        if response:
            return response
    # Disabled tests have a page of their own.
    listed = open_waivers(repository).filter(disables=False) | open_waivers(repository).filter(test="")
    waivers = build_table(request, listed, {})
    rates = waived_failure_rates(Selection.latest(repository), waivers.page)
    clean_runs = clean_runs_of(repository, waivers.page)
    return render_page(
        request,
        repository,
        "triage/waivers.html",
        form=form,
        shown_errors=list(shown_errors),
        waivers=waivers,
        rows=[(waiver, rates.get(waiver.pk, ()), clean_runs.get(waiver.pk, ())) for waiver in waivers.page],
        expiring=expiring_waivers(listed),
        renewal_days=DEFAULT_DAYS,
        ended=build_table(request, ended_waivers(repository).filter(issue=None), {}, prefix="ended_", size=10),
        gpus=gpus or [""],
        skip_list=reverse("api:get_skip_list", args=repository.full_name.split("/")),
        formats=list(SkipListFormat),
        lanes=sorted(lane.name for lane in Lane.objects.filter(repository=repository)),
    )


def _add_waiver(request: HttpRequest, repository: Repository, form: WaiverForm) -> HttpResponseBase | None:
    """Add the waiver and return a redirect, or return None with the errors on the form."""
    if not may_triage(request.user, repository):
        raise PermissionDenied
    if not form.is_valid():
        return None
    given = dict(form.cleaned_data)
    gpus = given.pop("gpus", "").replace(",", " ").split()
    try:
        submit_once(request, lambda: waive(repository, gpus=gpus, actor=request.user.get_username(), **given))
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


@require_POST
@repository_page
@requires(may_triage)
def renew_waiver_view(request: HttpRequest, repository: Repository, waiver_id: int) -> HttpResponseBase:
    """Renew a local waiver, and return to the list."""
    waiver = get_object_or_404(Waiver, repository=repository, pk=waiver_id)
    try_action(request, lambda: renew_waiver(waiver, DEFAULT_DAYS, request.user.get_username()))
    return redirect(page_url(repository, "waivers"))


@require_POST
@repository_page
@requires(may_triage)
def quarantine_view(request: HttpRequest, repository: Repository, incident_id: int) -> HttpResponseBase:
    """Waive a flaky incident's tests, and return to its page."""
    incident = get_object_or_404(Incident, repository=repository, pk=incident_id)
    form = QuarantineForm(request.POST)
    try_action(request, lambda: quarantine_incident(incident, actor=request.user.get_username(), **form.terms()))
    return redirect(page_url(repository, "incident", incident.pk))
