"""Registers the GitHub App from a manifest with the permissions that it needs, and deletes it."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db import transaction
from django.urls import reverse

from hud.core import signals
from hud.core.models import Repository
from hud.core.services import queue
from hud.core.services.encryption import encrypt
from hud.github.models import Access, GitHubApp, InstallationToken
from hud.github.services.budget import clear_pauses
from hud.github.services.installations import installation_permissions
from hud.sync.services.polling import poll_work
from hud.sync.services.webhooks.receiving import SUBSCRIBED_EVENTS
from ingest.sources.github_app import convert_manifest

LEVELS = ("read", "write", "admin")
PERMISSIONS = {
    "metadata": "read",
    "contents": "read",
    "actions": "write",
    "checks": "write",
    "issues": "write",
    "pull_requests": "write",
}
"""For reading, and for the comment, the check and the buttons that need no switch."""


def wanted_permissions(repositories: Iterable[Repository]) -> dict[str, str]:
    """Return the permissions for what is switched on in any of these repositories."""
    permissions = dict(PERMISSIONS)
    for repository in repositories:
        for _, wanted in signals.app_permissions_wanted.send(repository=repository):
            for name, level in wanted.items():
                permissions[name] = max(level, permissions.get(name, level), key=LEVELS.index)
    return permissions


def missing_permissions(repository: Repository) -> dict[str, str]:
    """Ask GitHub which of the wanted permissions the App lacks on a repository. Raises SourceError."""
    granted = installation_permissions(repository.full_name)
    wanted = wanted_permissions([repository]).items()
    return {name: level for name, level in wanted if granted.get(name) not in LEVELS[LEVELS.index(level) :]}


def app_manifest(name: str, base_url: str, *, webhooks: bool, public: bool = False) -> dict[str, Any]:
    """Return the manifest from which GitHub creates the App.

    Without `webhooks` it has no webhook URL: GitHub refuses one that it cannot reach, even if it is switched off.
    """
    manifest: dict[str, Any] = {
        "name": name,
        "url": base_url,
        "redirect_url": base_url + reverse("github-app-created"),
        "setup_url": base_url + reverse("github-app-installed"),
        "setup_on_update": True,
        "callback_urls": [base_url + reverse("github_callback")],
        "public": public,
        "default_permissions": wanted_permissions(Repository.objects.all()),
    }
    if webhooks:
        manifest["hook_attributes"] = {"url": base_url + reverse("github-webhook")}
        manifest["default_events"] = SUBSCRIBED_EVENTS
    return manifest


def creation_url(organization: str, state: str) -> str:
    """Return the URL on GitHub to post the manifest to. An empty `organization` means the user's account."""
    owner = f"/organizations/{organization}" if organization else ""
    return f"{settings.GITHUB_WEB_URL}{owner}/settings/apps/new?state={state}"


def register_app(code: str) -> GitHubApp:
    """Exchange GitHub's one-time code for the App, and store it in place of any earlier one.

    Raises SourceError.
    """
    record = convert_manifest(settings.GITHUB_API_URL, code)
    with transaction.atomic():
        delete_app()
        return GitHubApp.objects.create(
            id=record.id,
            slug=record.slug,
            name=record.name,
            owner=record.owner,
            html_url=record.html_url,
            client_id=record.client_id,
            sealed_client_secret=encrypt(record.client_secret),
            sealed_private_key=encrypt(record.private_key),
            sealed_webhook_secret=record.webhook_secret and encrypt(record.webhook_secret),
        )


@transaction.atomic
def delete_app() -> None:
    """Delete the App with its tokens and cached access rights, and unlink every repository from it."""
    for model in (GitHubApp, InstallationToken, Access):
        model.objects.all().delete()
    Repository.objects.update(installation=None)
    clear_pauses()


def look_for_installations(repositories: Iterable[Repository]) -> None:
    """Queue a poll of each repository, which starts by looking for the App's installation.

    That step works even while the plain token is missing or rate-limited, so the poll does not wait for it.
    """
    clear_pauses()
    for repository in repositories:
        work = poll_work(repository)
        work.needs_github = False
        queue.requeue([work])
