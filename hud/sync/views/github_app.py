"""Setting up the GitHub App. The browser carries a manifest to GitHub, and comes back with a code."""

import json
import secrets
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_POST

from hud.accounts.queries import is_administrator
from hud.accounts.views.decorators import requires
from hud.core.links import base_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.github.models import GitHubApp
from hud.sync.forms import AppForm
from hud.sync.services import app_registration
from ingest.sources.errors import SourceError

STATE_SESSION_KEY = "github_app_state"


@requires(is_administrator)
def app_page(request: HttpRequest) -> HttpResponseBase:
    """Show the App or the form that creates one. A valid form leads to a page that posts the manifest to GitHub."""
    server_url = base_url(request)
    repositories = Repository.objects.order_by("slug")
    initial = {"name": "GPU HUD", "webhooks": not _is_local(server_url)}
    first = repositories.first()
    if first:
        initial["name"] = f"GPU HUD for {first.owner}"[:34]
    form = AppForm(request.POST or None, initial=initial, label_suffix="")
    if form.is_valid():
        state = secrets.token_urlsafe(32)
        request.session[STATE_SESSION_KEY] = state
        chosen = form.cleaned_data
        manifest = app_registration.app_manifest(
            chosen["name"], server_url, webhooks=chosen["webhooks"], public=chosen["public"]
        )
        confirmation = {
            "manifest": manifest,
            "manifest_json": json.dumps(manifest),
            "target": app_registration.creation_url(chosen["organization"], state),
            "organization": chosen["organization"],
            "requires_login": settings.HUD_REQUIRE_LOGIN,
        }
        return render(request, "sync/github_app_confirm.html", confirmation)
    context = {
        "app": GitHubApp.objects.values("name", "owner", "html_url").first(),
        "repositories": repositories,
        "form": form,
        "server_url": server_url,
        "has_webhook_secret": bool(settings.GITHUB_WEBHOOK_SECRET),
    }
    return render(request, "sync/github_app_settings.html", context)


@requires(is_administrator)
def app_created(request: HttpRequest) -> HttpResponseBase:
    """Handle GitHub's redirect after the App is created: check the state, then exchange the code for the App."""
    expected = request.session.get(STATE_SESSION_KEY)
    if not expected or not constant_time_compare(expected, request.GET.get("state", "")):
        messages.error(request, "That App was not requested in this session, and was not saved. Start again.")
        return redirect("github-app")
    try:
        app = app_registration.register_app(request.GET.get("code", ""))
    except SourceError as error:
        messages.error(request, f"The App could not be fetched: {error}. GitHub's code works once, within an hour.")
    else:
        del request.session[STATE_SESSION_KEY]
        messages.success(request, f"{app.name} is created. Now install it on your repositories.")
    return redirect("github-app")


@requires(is_administrator)
def app_installed(request: HttpRequest) -> HttpResponseBase:
    """Handle GitHub's redirect after the App is installed, by queueing a poll of each repository.

    The query string names an installation, but anyone can forge that, so GitHub is asked.
    """
    app_registration.look_for_installations(Repository.objects.all())
    notify_workers_on_commit()
    messages.success(request, "A worker is looking for the App on each repository.")
    return redirect("github-app")


@require_POST
@requires(is_administrator)
def delete_app_view(request: HttpRequest) -> HttpResponseBase:
    """Delete the stored App and its secrets."""
    app_registration.delete_app()
    messages.success(request, "The App and its secrets are deleted here. Delete it on GitHub too.")
    return redirect("github-app")


def _is_local(url: str) -> bool:
    """Return whether the URL's host is a private IP or a bare name, which GitHub cannot reach."""
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return not ip_address(host).is_global
    return "." not in host
