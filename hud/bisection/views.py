"""The buttons that start and stop a bisection, and the form of its settings."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_administer, may_triage, may_write_to_github
from hud.accounts.views.decorators import requires
from hud.bisection.forms import SettingsForm, StartForm
from hud.bisection.services.automation import save_settings
from hud.bisection.services.bisections import request_bisection, stop_bisection
from hud.bot.views.settings import warn_of_missing_permissions
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.triage.models import Incident
from hud.ui.views.base import render_page, repository_page, try_action


@require_POST
@repository_page
@requires(may_write_to_github)
def start(request: HttpRequest, repository: Repository, incident_id: int) -> HttpResponseBase:
    """Start bisecting an incident, and return to its page."""
    incident = get_object_or_404(Incident, repository=repository, pk=incident_id)
    form = StartForm(request.POST)
    try_action(request, lambda: request_bisection(incident, request.user.get_username(), form.budget_or_error()))
    return redirect(page_url(repository, "incident", incident.pk))


@require_POST
@repository_page
@requires(may_triage)
def stop(request: HttpRequest, repository: Repository, incident_id: int) -> HttpResponseBase:
    """Stop an incident's bisection, and return to its page."""
    incident = get_object_or_404(Incident, repository=repository, pk=incident_id)
    try_action(request, lambda: stop_bisection(incident, request.user.get_username()))
    return redirect(page_url(repository, "incident", incident.pk))


@require_POST
@repository_page
@requires(may_administer)
def change_settings(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Save the settings and return to the bot's, or show the form with its errors."""
    form = SettingsForm(request.POST, label_suffix="")
    if not form.is_valid():
        return render_page(request, repository, "bisection/settings_page.html", form=form)
    save_settings(repository, **form.cleaned_data)
    messages.success(request, "Saved.")
    warn_of_missing_permissions(request, repository)
    notify_workers_on_commit()
    return redirect(page_url(repository, "bot-settings"))
