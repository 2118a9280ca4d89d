"""What every route is given, and the responses that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import orjson

from hud.simulator.github.transport import Reply
from hud.simulator.world import World

Json = dict[str, Any]
T = TypeVar("T")


@dataclass(slots=True)
class Quirks:
    """Ways in which the real services differ from day to day. They can be changed while serving."""

    # Filtered run listings come from a search index, which can be this far behind.
    index_lag: timedelta = timedelta(0)
    filtered_runs_cap: int = 1_000
    # Unfiltered run listings answer 422 beyond this many results.
    deep_paging_limit: int = 40_000
    # Job lists answer 502 at per_page=100.
    large_job_pages_fail: bool = False
    s3_listing: bool = True
    s3_page_size: int = 1_000
    # An artifact kept in both places is copied to S3 this long after its run ends.
    s3_copy_delay: timedelta = timedelta(minutes=10)
    # A change to more files than this has a diff that GitHub does not generate, so listing them answers 422.
    max_diff_files: int | None = None
    # Each workflow has a concurrency group for each branch, with `cancel-in-progress`, which a re-run joins.
    reruns_cancel_runs: bool = False
    # Writes are refused within a second of the last, and creations beyond this many in an hour.
    creations_per_hour: int | None = None


class ApiError(Exception):
    """Raised by a route to send an error response, by default a 404."""

    def __init__(self, status: int = 404, message: str = "Not Found") -> None:
        self.reply = error_reply(status, message)


@dataclass(frozen=True, slots=True)
class Call:
    """One API request, with the world and the time as of which it is answered."""

    world: World
    quirks: Quirks
    now: datetime
    api_url: str
    storage_url: str
    path: str
    query: dict[str, str]
    authorized: bool
    # Whom the token belongs to, and the JSON that was sent.
    login: str = ""
    body: Any = None

    @property
    def repo_url(self) -> str:
        """The repository's API URL."""
        return f"{self.api_url}/repos/{self.world.name}"

    @property
    def web_url(self) -> str:
        """The repository's URL on github.com."""
        return f"https://github.com/{self.world.name}"

    @property
    def page_number(self) -> int:
        """The requested page, counting from 1."""
        return self._positive("page", 1)

    @property
    def per_page(self) -> int:
        """The requested page size: 30 by default, and at most 100."""
        return min(self._positive("per_page", 30), 100)

    def time(self, parameter: str) -> datetime | None:
        """Parse a query parameter as a time, or return None if it is absent."""
        return parse_time(self.query[parameter]) if parameter in self.query else None

    def page(self, items: Sequence[T], per_page: int | None = None) -> tuple[Sequence[T], dict[str, str]]:
        """Return the requested slice of `items`, and the Link header that goes with it."""
        number = self.page_number
        size = per_page or self.per_page
        last = max(1, ceil(len(items) / size))
        pages = {"next": number + 1, "last": last} if number < last else {}
        if number > 1:
            pages |= {"prev": number - 1, "first": 1}
        links = ", ".join(
            f'<{self.api_url}{self.path}?{urlencode({**self.query, "page": page})}>; rel="{relation}"'
            for relation, page in pages.items()
        )
        return items[(number - 1) * size : number * size], {"Link": links} if links else {}

    def listing(self, items: Sequence[T], render: Callable[["Call", T], Json], key: str = "", **extra: Any) -> Reply:
        """Respond with one page of `items`: a bare array, or under `key` beside a total."""
        shown, headers = self.page(items)
        rendered = [render(self, item) for item in shown]
        return json_reply({"total_count": len(items), **extra, key: rendered} if key else rendered, headers=headers)

    def require_write(self) -> None:
        """Answer 401 or 403 unless the caller may write."""
        if not self.authorized:
            raise ApiError(401, "Requires authentication")
        if not self.world.may_write(self.login):
            raise ApiError(403, "Resource not accessible by personal access token")

    def field(self, name: str) -> Any:
        """Return a required field of the request's body, after checking that the caller may write."""
        self.require_write()
        if not isinstance(self.body, dict) or not self.body.get(name):
            raise ApiError(422, f"Validation Failed: {name} is missing")
        return self.body[name]

    def require_diff(self, files: Sequence[str]) -> None:
        """Answer 422 if these files make a diff that is too large."""
        if self.quirks.max_diff_files is not None and len(files) > self.quirks.max_diff_files:
            raise ApiError(422, "Server Error: Sorry, this diff is taking too long to generate.")

    def _positive(self, parameter: str, default: int) -> int:
        """Return a query parameter as a positive integer, or `default` if it is not one."""
        text = self.query.get(parameter, "")
        return int(text) if text.isdecimal() and int(text) else default


class Route(NamedTuple):
    """A named route and the function that answers it.

    `answer` takes the call and the groups of `pattern`. Repository routes match what follows /repos/OWNER/NAME.
    """

    name: str
    pattern: str
    answer: Callable[..., Reply]
    method: str = "GET"


def json_reply(document: object, status: int = 200, headers: dict[str, str] | None = None) -> Reply:
    """Return a JSON response, with times written as GitHub writes them."""
    body = orjson.dumps(document, option=orjson.OPT_UTC_Z | orjson.OPT_OMIT_MICROSECONDS)
    return Reply(status, body, {"Content-Type": "application/json; charset=utf-8", **(headers or {})})


def error_reply(status: int, message: str, headers: dict[str, str] | None = None) -> Reply:
    """Return an error response with GitHub's JSON body."""
    document = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return json_reply(document, status, headers)


def parse_time(text: str) -> datetime:
    """Parse an ISO 8601 time, as UTC if it has no zone. Anything else is answered with a 422."""
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise ApiError(422, f"Validation Failed: {text!r} is not an ISO 8601 time") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
