"""Plain HTTP requests, with quick retries and bounded downloads."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar
from urllib.parse import urljoin, urlsplit

import requests
from urllib3.exceptions import MaxRetryError

from ingest.limits import MB, check_size, limit_chunks
from ingest.sources.errors import ExpiredError, MissingError, SourceError, TemporaryError, UnavailableError

TIMEOUT_SECONDS = (10, 60)
RETRY_WAITS = (0.1, 1.0)
MAX_REDIRECTS = 5

T = TypeVar("T")


def with_retries(attempt: Callable[[], T]) -> T:
    """Call `attempt` and return its result, retrying after a TemporaryError once for each of `RETRY_WAITS`."""
    for seconds in RETRY_WAITS:
        try:
            return attempt()
        except TemporaryError:
            time.sleep(seconds)
    return attempt()


def host_of(url: str) -> str:
    """Return a URL's host and port. Messages name only that, since the rest may be a signature."""
    return urlsplit(url).netloc.rpartition("@")[2]


class Http:
    """An HTTP client that sends only the headers it is given: no .netrc, and no credentials through a redirect."""

    def __init__(self, timeout: tuple[float, float] | None = None, setting: str = "GITHUB_API_URL") -> None:
        """Create a client. `setting` is what a person should check when the host cannot be reached."""
        self._timeout = timeout
        self._setting = setting
        self._session = requests.Session()
        self._session.headers["User-Agent"] = "gpu-hud"
        self._environment: dict[str, Mapping[str, object]] = {}

    def get(self, url: str, headers: Mapping[str, str] | None = None, *, stream: bool = False) -> requests.Response:
        """Send one GET, following no redirect."""
        return self.request("GET", url, headers, stream=stream)

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        *,
        stream: bool = False,
    ) -> requests.Response:
        """Send one request, following no redirect. With `stream`, the body of a 200 is left unread."""
        request = requests.Request(method, url, {**self._session.headers, **(headers or {})}, data=body).prepare()
        try:
            adapter = self._session.get_adapter(url)
            timeout = self._timeout or TIMEOUT_SECONDS
            response = adapter.send(request, stream=True, timeout=timeout, **self._proxies_and_trust(url))  # type: ignore[arg-type]
            if not stream or response.status_code != requests.codes.ok:
                _ = response.content
        except requests.RequestException as error:
            raise _transport_error(url, error, self._setting) from None
        return response

    def download(self, url: str, target: Path, name: str, max_bytes: int) -> None:
        """Save the content of a public or signed URL as `target`."""
        for _ in range(MAX_REDIRECTS):
            with self.get(url, stream=True) as response:
                if not response.is_redirect:
                    raise_for_storage(response, name)
                    save_response(response, target, name, max_bytes)
                    return
                url = urljoin(url, response.headers["Location"])
        raise SourceError(f"{host_of(url)} redirects {name} in a loop")

    def _proxies_and_trust(self, url: str) -> Mapping[str, object]:
        """Return the proxies and the CA bundle that the environment sets for a URL."""
        # Read once for each host: scanning the environment takes longer than a local request.
        host = host_of(url)
        if host not in self._environment:
            settings = self._session.merge_environment_settings(url, {}, None, None, None)
            self._environment[host] = {"proxies": settings["proxies"], "verify": settings["verify"]}
        return self._environment[host]


def raise_for_storage(response: requests.Response, name: str) -> None:
    """Raise the matching SourceError unless a storage server responded with 200. `name` is for the message."""
    status = response.status_code
    host = host_of(response.url)
    if status == 410:
        raise ExpiredError(f"{name} has expired", status)
    if status in (403, 404):
        raise MissingError(f"{host} does not have {name}", status)
    if status != 200:
        kind = TemporaryError if status >= 500 or status in (408, 429) else SourceError
        raise kind(f"{host} answered {status} for {name}", status)


def save_response(response: requests.Response, target: Path, name: str, max_bytes: int) -> None:
    """Stream a response's body into `target`, raising LimitError above `max_bytes`."""
    declared = response.headers.get("Content-Length", "")
    check_size(name, int(declared) if declared.isdecimal() else 0, max_bytes)
    with target.open("wb") as file:
        try:
            file.writelines(limit_chunks(response.iter_content(MB), name, max_bytes))
        except requests.RequestException:
            raise TemporaryError(f"the download of {name} was cut off") from None


def _transport_error(url: str, error: requests.RequestException, setting: str) -> SourceError:
    """Return the SourceError for a connection that failed or broke."""
    host = host_of(url)
    if isinstance(error, requests.exceptions.SSLError):
        return UnavailableError(f"no trusted connection to {host}. Set REQUESTS_CA_BUNDLE to its certificate.")
    # urllib3 wraps only a failure to connect; a connection that broke later is worth an immediate retry.
    if error.args and isinstance(error.args[0], MaxRetryError):
        return UnavailableError(f"cannot reach {host}. Check the network, the proxy and {setting}.")
    return TemporaryError(f"the connection to {host} stalled or broke")
