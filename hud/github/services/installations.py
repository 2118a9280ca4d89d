"""Finds where the App is installed, and keeps a token for each installation."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from hud.core.models import Repository
from hud.core.queries.repositories import named
from hud.core.services.encryption import WrongKeyError, decrypt, encrypt
from hud.github.models import GitHubApp, InstallationToken
from ingest.sources.errors import GitHubUnavailableError, SourceError, TemporaryError, UnavailableError
from ingest.sources.github_app import AppClient
from ingest.sources.github_token import find_github_token

RENEW_BEFORE = timedelta(minutes=5)


def installation_on(name: str) -> int | None:
    """Ask GitHub for the id of the App's installation on the named repository. None if there is none."""
    app = GitHubApp.objects.first()
    try:
        return _client(app).installation_on(name) if app else None
    except UnavailableError:
        # A broken App must not stop the repositories that it never served.
        if _has_plain_token() and not Repository.objects.filter(named(name)).exclude(installation=None).exists():
            return None
        raise


def installation_permissions(name: str) -> dict[str, str]:
    """Ask GitHub for the permissions of the App's installation on the named repository."""
    return _client(GitHubApp.objects.get()).permissions_on(name)


def locate_installation(repository: Repository) -> None:
    """Ask GitHub whether the App is installed on the repository, and store the answer."""
    installation = installation_on(repository.full_name)
    if installation != repository.installation:
        repository.installation = installation
        Repository.objects.filter(pk=repository.pk).update(installation=installation)


def installation_token(installation: int, refused: str | None = None) -> str:
    """Return the installation's stored token, or a new one if that expires soon or is the `refused` one."""
    fresh = InstallationToken.objects.filter(pk=installation, expires_at__gt=timezone.now() + RENEW_BEFORE).first()
    if fresh:
        stored_token = _decrypt(fresh.sealed_token)
        if stored_token != refused:
            return stored_token
    app = GitHubApp.objects.first()
    if app is None:
        raise _drop_installation(installation)
    try:
        token = _client(app).new_token(installation)
    except SourceError as error:
        # 403 is an installation that is suspended.
        if error.status in (403, 404) and not isinstance(error, TemporaryError):
            raise _drop_installation(installation) from None
        raise
    InstallationToken.objects.bulk_create(
        [InstallationToken(installation, encrypt(token.text), token.expires_at)],
        update_conflicts=True,
        unique_fields=["pk"],
        update_fields=["sealed_token", "expires_at"],
    )
    return token.text


def _has_plain_token() -> bool:
    try:
        return bool(find_github_token(settings.GITHUB_TOKEN, settings.GITHUB_API_URL))
    except UnavailableError:
        return False


def _drop_installation(installation: int) -> TemporaryError:
    """Detach an installation's repositories, and return the error to raise. A retry uses the plain token."""
    Repository.objects.filter(installation=installation).update(installation=None)
    return TemporaryError("the GitHub App is no longer installed on this repository")


def _client(app: GitHubApp) -> AppClient:
    return AppClient(settings.GITHUB_API_URL, app.id, _decrypt(app.sealed_private_key), timezone.now())


def _decrypt(secret: str) -> str:
    """Decrypt one of the App's secrets, without which GitHub cannot be used."""
    try:
        return decrypt(secret)
    except WrongKeyError as error:
        raise GitHubUnavailableError(str(error)) from None
