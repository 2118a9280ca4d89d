"""Calls GitHub as an App: the manifest's code, installations and their tokens, and a user's rights."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, TypeVar, cast
from urllib.parse import quote

import jwt
import requests
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from ingest.parsers.github_values import MALFORMED_ERRORS
from ingest.sources.errors import GitHubUnavailableError, MissingError, SourceError, TemporaryError
from ingest.sources.github_transport import HEADERS, GitHubTransport, RateLimitStore
from ingest.sources.http import host_of

TIMEOUT_SECONDS = 4
"""Short, since a person may be waiting for a page."""
CLOCK_DRIFT = timedelta(seconds=60)
JWT_LIFETIME = timedelta(minutes=9)

T = TypeVar("T")


@dataclass(frozen=True)
class NewApp:
    """The identity and credentials of a GitHub App that has just been created."""

    id: int
    slug: str
    name: str
    owner: str
    html_url: str
    client_id: str
    client_secret: str = field(repr=False)
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)


@dataclass(frozen=True)
class AccessToken:
    """An installation's token, and when it expires."""

    text: str = field(repr=False)
    expires_at: datetime


def convert_manifest(api_url: str, code: str) -> NewApp:
    """Exchange the code from GitHub's manifest flow for the new App's credentials."""

    def read(item: Any) -> NewApp:
        return NewApp(
            id=int(item["id"]),
            slug=item["slug"],
            name=item["name"],
            owner=item["owner"].get("login") or item["owner"]["slug"],
            html_url=item["html_url"],
            client_id=item["client_id"],
            client_secret=item["client_secret"],
            private_key=item["pem"],
            webhook_secret=item.get("webhook_secret") or "",
        )

    return _request(read, "POST", f"{api_url}/app-manifests/{quote(code, safe='')}/conversions", None)


def permission_of(api_url: str, token: str, repository: str, login: str) -> tuple[int, str]:
    """Fetch the id of whoever has that login now, and their permission: admin, write, read or none."""
    url = f"{api_url}/repos/{repository}/collaborators/{quote(login, safe='')}/permission"
    return _request(lambda item: (int(item["user"]["id"]), str(item["permission"])), "GET", url, token)


@functools.lru_cache(maxsize=1)
def _load_private_key(private_key: str) -> RSAPrivateKey:
    """Load a PEM key. It is cached, since loading checks the key, which takes far longer than signing."""
    return cast(RSAPrivateKey, jwt.get_algorithm_by_name("RS256").prepare_key(private_key))


class AppClient:
    """Calls the endpoints that need the App's JWT. It works for nine minutes from `now`."""

    def __init__(self, api_url: str, app_id: int, private_key: str, now: datetime) -> None:
        claims = {"iss": str(app_id), "iat": now - CLOCK_DRIFT, "exp": now + JWT_LIFETIME}
        self._api_url = api_url
        try:
            self._jwt = jwt.encode(claims, _load_private_key(private_key), "RS256")
        except (jwt.PyJWTError, ValueError):
            raise GitHubUnavailableError("the GitHub App's private key cannot be used. Set the App up again.") from None

    def installation_on(self, repository: str) -> int | None:
        """Fetch the id of the App's installation on a repository, or None if it is missing or suspended."""

        def read(item: Any) -> int | None:
            return None if item.get("suspended_at") else int(item["id"])

        try:
            return self._request(read, "GET", f"/repos/{repository}/installation")
        except MissingError:
            return None

    def permissions_on(self, repository: str) -> dict[str, str]:
        """Fetch the level of each permission that the App's installation on a repository was granted."""
        return self._request(lambda item: dict(item["permissions"]), "GET", f"/repos/{repository}/installation")

    def new_token(self, installation: int) -> AccessToken:
        """Create an access token for an installation."""

        def read(item: Any) -> AccessToken:
            return AccessToken(item["token"], datetime.fromisoformat(item["expires_at"]))

        return self._request(read, "POST", f"/app/installations/{installation}/access_tokens")

    def _request(self, read: Callable[[Any], T], method: str, path: str) -> T:
        try:
            return _request(read, method, self._api_url + path, self._jwt)
        except SourceError as error:
            if error.status != 401:
                raise
            raise GitHubUnavailableError(
                "GitHub refused the App's key. Check this machine's clock, or set the App up again.", 401
            ) from None


class InstallationTransport(GitHubTransport):
    """A transport that uses an installation's token, and retries once with a new one after a 401.

    `token_for` returns a token. It is given the one that GitHub has just refused, if any.
    """

    def __init__(
        self,
        base_url: str,
        token_for: Callable[[str | None], str],
        ledger: RateLimitStore,
        clock: Callable[[], datetime],
    ) -> None:
        super().__init__(base_url, "", ledger, clock)
        self._token_for = token_for

    def _send(self, url: str, headers: Mapping[str, str], *arguments: Any, **options: Any) -> requests.Response:
        token = None
        for _ in range(2):
            token = self._token_for(token)
            try:
                return super()._send(url, {**headers, "Authorization": f"Bearer {token}"}, *arguments, **options)
            except GitHubUnavailableError as error:
                if error.status != 401:
                    raise
        raise GitHubUnavailableError(
            "GitHub refused to issue a token for the App. Check its installation on GitHub.", 401
        )


def _request(read: Callable[[Any], T], method: str, url: str, bearer: str | None) -> T:
    """Send one request, and parse its JSON with `read`.

    No error quotes the URL or the response, since either can contain a secret.
    """

    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        # Given as `auth`, which keeps .netrc out.
        if bearer:
            request.headers["Authorization"] = f"Bearer {bearer}"
        return request

    headers = {**HEADERS, "User-Agent": "gpu-hud"}
    try:
        response = requests.request(method, url, headers=headers, auth=authorize, timeout=TIMEOUT_SECONDS)
    except requests.ConnectionError:
        raise GitHubUnavailableError(f"cannot reach {host_of(url)}. Check the network and GITHUB_API_URL.") from None
    except requests.RequestException:
        raise TemporaryError(f"the connection to {host_of(url)} stalled or broke") from None
    status = response.status_code
    if status >= 400:
        message = f"GitHub answered {status} ({response.reason})"
        if status >= 500 or status == 429 or "rate limit" in response.text.lower():
            raise TemporaryError(message, status)
        if status == 404:
            raise MissingError(message, status)
        raise SourceError(message, status)
    try:
        return read(response.json())
    except MALFORMED_ERRORS:
        raise SourceError("unexpected response. Check GITHUB_API_URL.") from None
