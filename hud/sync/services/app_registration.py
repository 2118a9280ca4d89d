"""Creates the App from a manifest, and forgets it."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db import transaction
from django.urls import reverse

from hud.core.models import Repository
from hud.core.services import queue
from hud.core.services.encryption import encrypt
from hud.github.models import Access, GitHubApp, InstallationToken
from hud.github.services.budget import clear_pauses
from hud.sync.services.polling import poll_work
from hud.sync.services.webhooks.receiving import SUBSCRIBED_EVENTS
from ingest.sources.github_app import convert_manifest

PERMISSIONS = {
    "metadata": "read",
    "contents": "read",
    "actions": "write",
    "checks": "write",
    "issues": "write",
    "pull_requests": "write",
}


def app_manifest(name: str, base_url: str, *, webhooks: bool) -> dict[str, Any]:
    """GitHub refuses a webhook address that it cannot reach, even one that is switched off."""
    hook = {"hook_attributes": {"url": base_url + reverse("github-webhook")}, "default_events": SUBSCRIBED_EVENTS}
    return {
        "name": name,
        "url": base_url,
        "redirect_url": base_url + reverse("github-app-created"),
        "setup_url": base_url + reverse("github-app-installed"),
        "setup_on_update": True,
        "callback_urls": [base_url + reverse("github_callback")],
        "public": False,
        "default_permissions": PERMISSIONS,
        **(hook if webhooks else {}),
    }


def creation_url(organization: str, state: str) -> str:
    owner = f"/organizations/{organization}" if organization else ""
    return f"{settings.GITHUB_WEB_URL}{owner}/settings/apps/new?state={state}"


def register_app(code: str) -> GitHubApp:
    """Takes the place of any earlier App. Raises SourceError."""
    new = convert_manifest(settings.GITHUB_API_URL, code)
    with transaction.atomic():
        delete_app()
        return GitHubApp.objects.create(
            id=new.id,
            slug=new.slug,
            name=new.name,
            owner=new.owner,
            html_url=new.html_url,
            client_id=new.client_id,
            sealed_client_secret=encrypt(new.client_secret),
            sealed_private_key=encrypt(new.private_key),
            sealed_webhook_secret=new.webhook_secret and encrypt(new.webhook_secret),
        )


@transaction.atomic
def delete_app() -> None:
    for model in (GitHubApp, InstallationToken, Access):
        model.objects.all().delete()
    Repository.objects.update(installation=None)
    clear_pauses()


def look_for_installations(repositories: Iterable[Repository]) -> None:
    """A poll begins with that, and can even while the plain token is missing or spent."""
    clear_pauses()
    for repository in repositories:
        work = poll_work(repository)
        work.needs_github = False
        queue.requeue([work])
