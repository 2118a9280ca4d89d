"""The GitHub client as workers use it: they share budgets and one ETag cache, in the database."""

import functools
import os
from datetime import timedelta

import zstandard
from django.conf import settings
from django.utils import timezone

from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.github.models import CachedReply, GitHubApp
from hud.github.queries import pause_end
from hud.github.services.budget import SharedBudget, budget_of
from hud.github.services.installations import installation_token
from ingest.sources.errors import GitHubPausedError, GitHubUnavailableError, UnavailableError
from ingest.sources.github import GitHub
from ingest.sources.github_app import InstallationTransport
from ingest.sources.github_token import find_github_token
from ingest.sources.github_transport import ApiResponse, GitHubTransport, RateLimit

RESPONSE_CACHE_TTL = timedelta(days=2)


def github_for(repository: Repository) -> GitHub:
    """Return a client for the repository: as the GitHub App where that is installed, else with the plain token."""
    url = settings.GITHUB_API_URL
    process = os.getpid()
    if repository.installation:
        return GitHub(_app_transport(url, repository.installation, process), repository.full_name)
    return GitHub(_transport(url, token_for(repository), process), repository.full_name)


def token_for(repository: Repository) -> str:
    """Return the token for the repository's requests, or raise UnavailableError if there is none."""
    if repository.installation:
        return installation_token(repository.installation)
    try:
        return find_github_token(settings.GITHUB_TOKEN, settings.GITHUB_API_URL)
    except UnavailableError:
        app = None if settings.GITHUB_TOKEN else GitHubApp.objects.first()
        if app is None:
            raise
        # The message names no repository, since all that lack a token show it.
        raise GitHubUnavailableError(
            f"the GitHub App is not installed on this repository. Install it at {app.html_url}/installations/new, "
            "or set GITHUB_TOKEN."
        ) from None


def app_login(repository: Repository) -> str | None:
    """Return the App's bot login if the repository's requests go as the App, and None with a plain token."""
    app = GitHubApp.objects.first() if repository.installation else None
    return app.login if app else None


@functools.lru_cache(maxsize=1)
def _transport(url: str, token: str, process: int) -> GitHubTransport:
    """Return the plain token's transport, cached by process id, since a forked child must not share connections."""
    return GitHubTransport(url, token, DatabaseRateLimitStore(budget_of(None)), timezone.now)


@functools.lru_cache(maxsize=32)
def _app_transport(url: str, installation: int, process: int) -> GitHubTransport:
    """Return an installation's transport, cached by process id."""
    token = functools.partial(installation_token, installation)
    return InstallationTransport(url, token, DatabaseRateLimitStore(budget_of(installation)), timezone.now)


def delete_expired_responses() -> None:
    """Delete the cached responses that were stored over two days ago."""
    CachedReply.objects.filter(stored_at__lt=timezone.now() - RESPONSE_CACHE_TTL).delete()


class DatabaseRateLimitStore:
    """Keeps a transport's rate limit and cached responses in the database."""

    def __init__(self, budget: SharedBudget) -> None:
        self._budget = budget

    def check(self) -> None:
        """Raise PausedError if no request may be sent now."""
        until = pause_end(self._budget.current(), timezone.now())
        if until:
            raise GitHubPausedError("waiting for GitHub's rate limit", until)

    def note(self, rate: RateLimit | None) -> None:
        """Record the rate limit that a response reported."""
        self._budget.note(rate)

    def recall(self, url: str) -> ApiResponse | None:
        """Return the cached response for the URL, if there is one."""
        cached = CachedReply.objects.filter(pk=digest_of(url)).first()
        return ApiResponse(zstandard.decompress(cached.packed_body), cached.etag, cached.next_url) if cached else None

    def remember(self, url: str, reply: ApiResponse) -> None:
        """Cache the response for the URL."""
        cached = CachedReply(digest_of(url), reply.etag, reply.next_url, zstandard.compress(reply.body), timezone.now())
        fields = ["etag", "next_url", "packed_body", "stored_at"]
        CachedReply.objects.bulk_create([cached], update_conflicts=True, unique_fields=["pk"], update_fields=fields)
