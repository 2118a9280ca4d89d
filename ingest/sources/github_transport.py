"""Speaks to GitHub's REST API: the token, both rate limits, ETags, pages and redirects."""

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
    ExpiredError,
    MissingError,
    PausedError,
    SourceError,
    TemporaryError,
    UnavailableError,
)
from ingest.sources.http import MAX_REDIRECTS, Http, host_of, save_response, with_retries

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
SECONDARY_WAIT = timedelta(seconds=60)
MAX_SECONDARY_DOUBLINGS = 5
MAX_DIGITS = 10
"""Of a number in a header. They hold any time in seconds, and more would overflow a date."""

Query = Mapping[str, str | int]


@dataclass(frozen=True)
class RateLimit:
    limit: int
    remaining: int
    reset_at: datetime


@dataclass(frozen=True)
class ApiResponse:
    body: bytes
    etag: str = ""
    next_url: str = ""

    def json(self) -> Any:
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            raise SourceError("the answer is not JSON. Check that GITHUB_API_URL names GitHub's API.") from None


class RateLimitStore(Protocol):
    """What all the users of one token share."""

    def check(self) -> None:
        """Raise PausedError if no request may be sent now."""

    def note(self, rate: RateLimit | None) -> None:
        """GitHub answered. An Enterprise server may have no limit."""

    def recall(self, url: str) -> ApiResponse | None: ...

    def remember(self, url: str, reply: ApiResponse) -> None: ...


class GitHubTransport:
    def __init__(self, base_url: str, token: str, ledger: RateLimitStore, clock: Callable[[], datetime]) -> None:
        self.http = Http()
        self._base_url = base_url
        self._ledger = ledger
        self._clock = clock
        self._headers = {**HEADERS, "Authorization": f"Bearer {token}"}
        self._secondary_streak = 0

    def get(self, path: str, query: Query | None = None, *, conditional: bool = False) -> ApiResponse:
        """`conditional` keeps the reply, so that asking again is free while nothing changes."""
        return self._get(self._url(path, query), conditional)

    def pages(self, path: str, query: Query | None = None, *, conditional: bool = False) -> Iterator[Any]:
        url = self._url(path, {"per_page": 100, **(query or {})})
        while url:
            reply = self._get(url, conditional)
            yield reply.json()
            url = reply.next_url and self._own(reply.next_url)

    def send(self, method: str, path: str, body: object = None) -> ApiResponse:
        """One POST or PATCH. After a TemporaryError it may have taken effect, so look before sending it again."""
        url = self._url(path, None)
        headers = {"Content-Type": "application/json"}
        response = self._send(url, headers, method=method, body=orjson.dumps({} if body is None else body))
        _refuse_redirect(url, response)
        return ApiResponse(response.content)

    def download(self, path: str, target: Path, name: str, max_bytes: int) -> None:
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

    def _own(self, url: str) -> str:
        """The address on the configured host, which a proxy may hide from GitHub. The token goes nowhere else."""
        base = urlsplit(self._base_url)
        return urlsplit(url)._replace(scheme=base.scheme, netloc=base.netloc).geturl()

    def _get(self, url: str, conditional: bool) -> ApiResponse:
        known = self._ledger.recall(url) if conditional else None
        response = with_retries(lambda: self._send(url, {"If-None-Match": known.etag} if known else {}))
        if known and response.status_code == 304:
            return known
        _refuse_redirect(url, response)
        reply = ApiResponse(
            response.content, response.headers.get("ETag", ""), response.links.get("next", {}).get("url", "")
        )
        if conditional and reply.etag:
            self._ledger.remember(url, reply)
        return reply

    def _send(
        self, url: str, headers: Mapping[str, str], stream: bool = False, method: str = "GET", body: bytes | None = None
    ) -> requests.Response:
        """Follows redirects within the API, as after a rename, and returns one that leaves it."""
        for _ in range(MAX_REDIRECTS):
            self._ledger.check()
            response = self.http.request(method, url, {**self._headers, **headers}, body, stream=stream)
            self._ledger.note(_rate(response))
            if response.status_code >= 400:
                raise self._error(response)
            self._secondary_streak = 0
            url = urljoin(url, response.headers.get("Location", ""))
            if not response.is_redirect or not url.startswith(f"{self._base_url}/"):
                return response
        raise SourceError("GitHub redirects in a circle")

    def _error(self, response: requests.Response) -> SourceError:
        status = response.status_code
        message = _message(response)
        if status in (403, 429) and (until := self._pause_end(response, message)):
            return PausedError("GitHub's rate limit was reached", until)
        if status == 401:
            return UnavailableError("GitHub refused the token. Set GITHUB_TOKEN to one that is valid.", status)
        kind = TemporaryError if status >= 500 else {404: MissingError, 410: ExpiredError}.get(status, SourceError)
        needed = response.headers.get("X-Accepted-GitHub-Permissions") if status == 403 else None
        remedy = f". Give the token the permission {needed}" if needed else ""
        return kind(f"GitHub answered {status} ({message}){remedy}", status)

    def _pause_end(self, response: requests.Response, message: str) -> datetime | None:
        now = self._clock()
        seconds = _number(response, "retry-after")
        if seconds is not None:
            return now + timedelta(seconds=seconds)
        if _number(response, "x-ratelimit-remaining") == 0 and (reset := _number(response, "x-ratelimit-reset")):
            # Never in the past, even where the two clocks disagree.
            return max(datetime.fromtimestamp(reset, UTC), now) + timedelta(seconds=1)
        if response.status_code == 429 or "rate limit" in message.lower():
            doublings = min(self._secondary_streak, MAX_SECONDARY_DOUBLINGS)
            self._secondary_streak += 1
            return now + SECONDARY_WAIT * (1 << doublings)
        return None


def _refuse_redirect(url: str, response: requests.Response) -> None:
    if response.is_redirect:
        raise SourceError(f"{host_of(url)} redirects to {host_of(response.headers['Location'])}. Check GITHUB_API_URL.")


def _rate(response: requests.Response) -> RateLimit | None:
    limit, remaining, reset = (_number(response, f"x-ratelimit-{part}") for part in ("limit", "remaining", "reset"))
    # A refused token is told the anonymous limit, and searches have a limit of their own.
    ours = response.status_code != 401 and response.headers.get("x-ratelimit-resource", "core") == "core"
    if ours and limit and remaining is not None and reset and max(limit, remaining) < 2**31:
        return RateLimit(limit, remaining, datetime.fromtimestamp(reset, UTC))
    return None


def _number(response: requests.Response, header: str) -> int | None:
    value = response.headers.get(header, "")
    return int(value) if value.isdecimal() and len(value) <= MAX_DIGITS else None


def _message(response: requests.Response) -> str:
    try:
        return " ".join(storable(str(orjson.loads(response.content)["message"])).split())[:200]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return response.reason
