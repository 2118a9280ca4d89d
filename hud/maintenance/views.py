"""The buttons that drain, burn in and return a host, the list of drains, and their settings."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_administer, may_triage, may_write_to_github
from hud.accounts.views.decorators import requires
from hud.core.analysis.formatting import count_text
from hud.core.links import page_url
from hud.core.models import Repository
from hud.maintenance import queries
from hud.maintenance.forms import DrainSettingsForm
from hud.maintenance.services import requests
from hud.triage.models import Drain
from hud.triage.queries.drains import burn_in_progress, open_drains
from hud.ui.views.base import render_page, repository_page, try_action
from hud.ui.views.tables import build_table
from ingest.parsers.text import storable


@repository_page
def drains_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """List the hosts that are out of service, and those that were, with the capacity lost."""
    now = timezone.now()
    current = list(open_drains(repository))
    returned = build_table(request, Drain.objects.filter(repository=repository).exclude(returned_at=None), {}, size=30)
    out = [drain for drain in current if drain.drained_at]
    return render_page(
        request,
        repository,
        "maintenance/drains.html",
        out=out,
        unconfirmed=len(current) - len(out),
        gpus_out=sum(drain.gpu_count or 0 for drain in out),
        gpu_hours_lost=sum(drain.gpu_hours_lost(now) or 0 for drain in out),
        rows=[(drain, drain.gpu_hours_lost(now), burn_in_progress(drain)) for drain in (*current, *returned.rows)],
        returned=returned,
    )


@repository_page
@requires(may_administer)
def drain_settings_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show and save what draining may change outside."""
    form = DrainSettingsForm(queries.drain_settings(repository), request.POST if request.method == "POST" else None)
    if form.is_valid():
        form.save()
        messages.success(request, "Saved.")
        return redirect(request.path)
    return render_page(request, repository, "maintenance/settings.html", form=form)


@require_POST
@repository_page
@requires(may_triage)
def drain_host(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Drain the posted host."""
    reason = request.POST.get("reason", "")
    return _act(request, repository, lambda host, who: requests.request_drain(repository, host, reason, who))


@require_POST
@repository_page
@requires(may_triage)
def burn_in_host(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Start the posted host's burn-in."""
    text = request.POST.get("passes", "").strip()
    passes = int(text[:9]) if text.isdecimal() else (0 if text else None)
    return _act(request, repository, lambda host, who: requests.request_burn_in(repository, host, passes, who))


@require_POST
@repository_page
@requires(may_triage)
def return_host(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Return the posted host to service."""
    return _act(request, repository, lambda host, who: requests.request_return(repository, host, who))


@require_POST
@repository_page
@requires(may_write_to_github)
def rerun_host_jobs(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Re-run the ticked jobs that the posted host failed."""
    job_ids = {int(text[:18]) for text in request.POST.getlist("job") if text.isdecimal()}

    def rerun(host: str, requester: requests.Requester) -> None:
        if not job_ids:
            raise ValueError("Tick the jobs to re-run.")
        queued = requests.rerun_failed_jobs(repository, host, job_ids, requester.name)
        messages.success(request, f"Queued {count_text(len(queued), 're-run')}.")

    return _act(request, repository, rerun)


def _act(
    request: HttpRequest, repository: Repository, action: Callable[[str, requests.Requester], object]
) -> HttpResponseBase:
    """Call `action` with the posted host and who asks, and go back to the page that had the button."""
    host = storable(request.POST.get("host", ""))
    may_write = may_write_to_github(request.user, repository)
    requester = requests.Requester(request.user.get_username(), may_write, by_hand="by_hand" in request.POST)
    try_action(request, lambda: action(host, requester))
    back = request.POST.get("next", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return redirect(back if is_ours else page_url(repository, "drains"))
