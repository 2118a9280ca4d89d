"""Sends requests to GitHub's API, handling the token, both rate limits, ETags, pages and redirects."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlencode, urljoin, urlsplit

import orjson
import requests

from ingest.parsers.text import storable
from ingest.sources.errors import (
    DiffTooLargeError,
    ExpiredError,
    GitHubPausedError,
    GitHubUnavailableError,
    MissingError,
    SourceError,
    TemporaryError,
    UnavailableError,
    WritesPausedError,
)
from ingest.sources.http import MAX_REDIRECTS, Http, host_of, save_response, with_retries

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
SECONDARY_WAIT = timedelta(seconds=60)
MAX_SECONDARY_DOUBLINGS = 5
SECONDARY_LIMIT_MESSAGE = re.compile(r"rate limit|abuse detection|submitted too quickly", re.IGNORECASE)
LARGE_DIFF_MESSAGE = re.compile(r"\bdiff (is taking too long|exceeded|is temporarily unavailable)", re.IGNORECASE)
GRAPHQL_STATUSES = {"FORBIDDEN": 403, "INSUFFICIENT_SCOPES": 403, "NOT_FOUND": 404, "UNPROCESSABLE": 422}
"""The REST status for each type of error that a retry would not cure."""
MAX_DIGITS = 10
"""The longest number that is read from a header. That fits any time in seconds, and more would overflow a date."""

Query = Mapping[str, str | int]


@dataclass(frozen=True)
class RateLimit:
    """GitHub's primary rate limit, as a response's headers give it."""

    limit: int
    remaining: int
    reset_at: datetime


@dataclass(frozen=True)
class ApiResponse:
    """The body of a successful response, with its ETag and the URL of the next page."""

    body: bytes
    etag: str = ""
    next_url: str = ""

    def json(self) -> Any:
        """Parse the body, raising SourceError if it is not JSON."""
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            raise SourceError("the response is not JSON. Check that GITHUB_API_URL names GitHub's API.") from None


class RateLimitStore(Protocol):
    """The rate limit and the cache of responses, shared by all users of one token."""

    def check(self) -> None:
        """Raise PausedError if no request may be sent now."""

    def note(self, rate: RateLimit | None) -> None:
        """Record that GitHub responded, with this rate limit. An Enterprise server may have none."""

    def recall(self, url: str) -> ApiResponse | None:
        """Return the cached response for a URL, or None."""

    def remember(self, url: str, reply: ApiResponse) -> None:
        """Cache a response that has an ETag."""


class GitHubTransport:
    """Sends requests to GitHub's API with one token, raising the errors of `ingest.sources.errors`."""

    def __init__(self, base_url: str, token: str, ledger: RateLimitStore, clock: Callable[[], datetime]) -> None:
        self.http = Http()
        self._base_url = base_url
        self._store = ledger
        self._clock = clock
        self._headers = {**HEADERS, "Authorization": f"Bearer {token}"}
        self._secondary_streaks: Counter[str] = Counter()
        """By method, the secondary limits met in a row. A read that works says nothing about writes."""

    def get(self, path: str, query: Query | None = None, *, conditional: bool = False) -> ApiResponse:
        """Send a GET, with retries. `conditional` caches the response, so a repeat is free while nothing changes."""
        return self._get(self._url(path, query), conditional)

    def pages(self, path: str, query: Query | None = None, *, conditional: bool = False) -> Iterator[Any]:
        """Yield the JSON of each page of a list."""
        url = self._url(path, {"per_page": 100, **(query or {})})
        while url:
            response = self._get(url, conditional)
            yield response.json()
            url = response.next_url and self._on_configured_host(response.next_url)

    def send(self, method: str, path: str, body: object = None) -> ApiResponse:
        """Send one write, without retries.

        After a TemporaryError it may have taken effect, so check before sending it again.
        """
        url = self._url(path, None)
        headers = {"Content-Type": "application/json"}
        response = self._send(url, headers, method=method, body=orjson.dumps({} if body is None else body))
        _refuse_redirect(url, response)
        return ApiResponse(response.content)

    def graphql(self, operation: str, variables: Mapping[str, object]) -> ApiResponse:
        """Send one named GraphQL operation, without retries. Its errors are raised as REST's would be."""
        # An Enterprise server has it beside the REST API, at /api/graphql.
        url = f"{self._base_url.removesuffix('/v3')}/graphql"
        name = operation.split()[1].partition("(")[0]
        body = orjson.dumps({"query": operation, "operationName": name, "variables": variables})
        response = self._send(url, {"Content-Type": "application/json"}, method="POST", body=body)
        _refuse_redirect(url, response)
        result = ApiResponse(response.content)
        match result.json():
            case {"errors": [{"message": message} as error, *_]}:
                status = GRAPHQL_STATUSES.get(error.get("type"))
                kind = {None: TemporaryError, 404: MissingError}.get(status, SourceError)
                raise kind(f"GitHub answered: {' '.join(storable(str(message)).split())[:200]}", status)
        return result

    def download(self, path: str, target: Path, name: str, max_bytes: int) -> None:
        """Save a file as `target`, following the API's redirect to storage without the token."""

        def attempt() -> None:
            with self._send(self._url(path, None), {}, stream=True) as response:
                if not response.is_redirect:
                    save_response(response, target, name, max_bytes)
                    return
            try:
                self.http.download(urljoin(response.url, response.headers["Location"]), target, name, max_bytes)
            except UnavailableError as error:
                # The API works, so everything but this download can go on.
                raise TemporaryError(str(error)) from None

        with_retries(attempt)

    def _url(self, path: str, query: Query | None) -> str:
        return f"{self._base_url}{path}?{urlencode(query)}" if query else self._base_url + path

    def _on_configured_host(self, url: str) -> str:
        """Move a URL to the configured host, which a proxy may hide from GitHub. The token goes nowhere else."""
        base = urlsplit(self._base_url)
        return urlsplit(url)._replace(scheme=base.scheme, netloc=base.netloc).geturl()

    def _get(self, url: str, conditional: bool) -> ApiResponse:
        """Send a GET, with retries. If it is `conditional`, a 304 returns the cached response."""
        cached = self._store.recall(url) if conditional else None
        response = with_retries(lambda: self._send(url, {"If-None-Match": cached.etag} if cached else {}))
        if cached and response.status_code == 304:
            return cached
        _refuse_redirect(url, response)
        result = ApiResponse(
            response.content, response.headers.get("ETag", ""), response.links.get("next", {}).get("url", "")
        )
        if conditional and result.etag:
            self._store.remember(url, result)
        return result

    def _send(
        self, url: str, headers: Mapping[str, str], stream: bool = False, method: str = "GET", body: bytes | None = None
    ) -> requests.Response:
        """Send a request, following redirects within the API, as after a rename. One that leaves it is returned."""
        for _ in range(MAX_REDIRECTS):
            self._store.check()
            try:
                response = self.http.request(method, url, {**self._headers, **headers}, body, stream=stream)
            except UnavailableError as error:
                raise GitHubUnavailableError(str(error)) from None
            self._store.note(_parse_rate_limit(response))
            if response.status_code >= 400:
                raise self._error(method, response)
            self._secondary_streaks[method] = 0
            url = urljoin(url, response.headers.get("Location", ""))
            if not response.is_redirect or not url.startswith(f"{self._base_url}/"):
                return response
        raise SourceError("GitHub redirects in a loop")

    def _error(self, method: str, response: requests.Response) -> SourceError:
        """Return the exception for an error response."""
        status = response.status_code
        message = _error_message(response)
        may_be_limit = status in (403, 429) or (status == 422 and SECONDARY_LIMIT_MESSAGE.search(message))
        until = self._pause_end(method, response, message) if may_be_limit else None
        if until and method != "GET" and _header_number(response, "x-ratelimit-remaining") != 0:
            return WritesPausedError("GitHub's limit on writes was reached", until)
        if until:
            return GitHubPausedError("GitHub's rate limit was reached", until)
        if LARGE_DIFF_MESSAGE.search(message):
            return DiffTooLargeError(f"GitHub answered {status} ({message})", status)
        if status == 401:
            return GitHubUnavailableError("GitHub refused the token. Set GITHUB_TOKEN to one that is valid.", status)
        kind = TemporaryError if status >= 500 else {404: MissingError, 410: ExpiredError}.get(status, SourceError)
        needed = response.headers.get("X-Accepted-GitHub-Permissions") if status == 403 else None
        remedy = f". Give the token the permission {needed}" if needed else ""
        return kind(f"GitHub answered {status} ({message}){remedy}", status)

    def _pause_end(self, method: str, response: requests.Response, message: str) -> datetime | None:
        """Return when requests may resume if the response is about a rate limit, and otherwise None."""
        now = self._clock()
        seconds = _header_number(response, "retry-after")
        if seconds is not None:
            return now + timedelta(seconds=seconds)
        reset = _header_number(response, "x-ratelimit-reset")
        if reset and _header_number(response, "x-ratelimit-remaining") == 0:
            # Never in the past, even where the two clocks disagree.
            return max(datetime.fromtimestamp(reset, UTC), now) + timedelta(seconds=1)
        if response.status_code == 429 or SECONDARY_LIMIT_MESSAGE.search(message):
            doublings = min(self._secondary_streaks[method], MAX_SECONDARY_DOUBLINGS)
            self._secondary_streaks[method] += 1
            return now + SECONDARY_WAIT * (1 << doublings)
        return None


def _refuse_redirect(url: str, response: requests.Response) -> None:
    if response.is_redirect:
        raise SourceError(f"{host_of(url)} redirects to {host_of(response.headers['Location'])}. Check GITHUB_API_URL.")


def _parse_rate_limit(response: requests.Response) -> RateLimit | None:
    """Return the token's primary rate limit from the headers, or None if they do not give it."""
    limit, remaining, reset = (
        _header_number(response, f"x-ratelimit-{part}") for part in ("limit", "remaining", "reset")
    )
    # A refused token gets the anonymous limit, and searches have a separate one.
    is_primary = response.status_code != 401 and response.headers.get("x-ratelimit-resource", "core") == "core"
    if is_primary and limit and remaining is not None and reset and max(limit, remaining) < 2**31:
        return RateLimit(limit, remaining, datetime.fromtimestamp(reset, UTC))
    return None


def _header_number(response: requests.Response, header: str) -> int | None:
    value = response.headers.get(header, "")
    return int(value) if value.isdecimal() and len(value) <= MAX_DIGITS else None


def _error_message(response: requests.Response) -> str:
    """Return the messages in GitHub's error body as one short line, or else the HTTP reason."""
    try:
        body = orjson.loads(response.content)
        messages = [body["message"]]
        # A 422 says only "Validation Failed", and gives its reasons as strings or objects.
        messages += [item.get("message") if isinstance(item, dict) else item for item in body.get("errors") or ()]
        return " ".join(storable(": ".join(str(message) for message in messages if message)).split())[:200]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return response.reason
