"""Puts the routes behind what all requests share: tokens, rate limits, ETags, faults and a request log."""

import hashlib
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from typing import Any, Self

import orjson

from hud.simulator.github import (
    action_routes,
    code_routes,
    dispatch_routes,
    git_routes,
    graphql_routes,
    issue_routes,
    merge_routes,
    runner_routes,
    storage_routes,
    tree_routes,
    writing_routes,
)
from hud.simulator.github.budget import Budget
from hud.simulator.github.calls import ApiError, Call, Quirks, Route, error_reply, json_reply
from hud.simulator.github.faults import ANY_ROUTE, API_FAULTS, STORAGE_FAULTS, FaultPlan, HttpFault, refusal
from hud.simulator.github.payloads import user_json
from hud.simulator.github.transport import HttpServer, Reply, Request
from hud.simulator.world import World

REPOSITORY_PATH = re.compile(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(/.*)?")
REPOSITORY_ROUTES = [
    *action_routes.ROUTES,
    *dispatch_routes.ROUTES,
    *issue_routes.ROUTES,
    *code_routes.ROUTES,
    *git_routes.ROUTES,
    *merge_routes.ROUTES,
    *writing_routes.ROUTES,
    *tree_routes.ROUTES,
    *runner_routes.ROUTES,
]
ANONYMOUS_RATE_LIMIT = 60


@dataclass(frozen=True, slots=True)
class RequestLogEntry:
    """One request. Its status is 0 if the connection was dropped."""

    method: str
    path: str
    query: dict[str, str]
    route: str
    status: int
    authorized: bool
    counted: bool
    at: datetime
    body: Any = None

    @property
    def is_write(self) -> bool:
        """Whether it asks for a change."""
        return _is_write(self.method, self.body)


def _is_write(method: str, body: Any) -> bool:
    is_graphql_query = isinstance(body, dict) and str(body.get("query", "")).lstrip().startswith("query")
    return method != "GET" and not is_graphql_query


class LocalGitHub:
    """A GitHub API and an S3 that serve a world as of `clock()`, from entering the context until leaving it."""

    def __init__(
        self,
        world: World,
        *,
        token: str = "simulated-token",
        rate_limit: int = 5000,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        fault_rate: float = 0.0,
        seed: int = 0,
        port: int = 0,
        quirks: Quirks | None = None,
        retry_after: int = 1,
    ) -> None:
        self.world = world
        self.token = token
        # Every token that is accepted, and whose it is.
        self.logins = {token: "sim-operator"}
        self.clock = clock
        self.quirks = quirks or Quirks()
        self.retry_after = retry_after
        self.requests: list[RequestLogEntry] = []
        self.budget = Budget(rate_limit)
        self.faults = FaultPlan(fault_rate, seed)
        self._anonymous_budget = Budget(min(rate_limit, ANONYMOUS_RATE_LIMIT))
        self._port = port
        # Hold it to change the world in several steps, so that no request sees half of the change.
        self.lock = threading.Lock()

    def __enter__(self) -> Self:
        self._api = HttpServer(self._answer_api, self._port)
        self._storage = HttpServer(self._answer_storage)
        return self

    def __exit__(self, *exception: object) -> None:
        self._api.close()
        self._storage.close()

    @property
    def url(self) -> str:
        """The base URL of the API."""
        return self._api.url

    @property
    def s3_url(self) -> str:
        """The base URL of S3 and of the blob storage."""
        return self._storage.url

    def fail(self, route: str, fault: HttpFault | str, times: int = 1) -> None:
        """Make the next requests fail: those to the named route, or to any route with `*`."""
        names = {known.name for known in (*SITE_ROUTES, *REPOSITORY_ROUTES, *storage_routes.ROUTES)}
        if route != ANY_ROUTE and route not in names:
            raise ValueError(f"No route is named {route!r}. Choose from: {', '.join(sorted(names))}.")
        self.faults.script(route, HttpFault(fault), times)

    def _answer_api(self, request: Request) -> Reply:
        """Respond to an API request, after checking its token, the planted faults and the rate limit."""
        with self.lock:
            route, arguments, link_path = self._route_api(request)
            call = self._call(request, link_path)
            if call.authorized and not call.login:
                return self._record(request, call, route, error_reply(401, "Bad credentials"))
            budget = self._budget_of(call)
            budget.advance_to(call.now)
            fault = self.faults.draw(route.name, API_FAULTS) or self._write_limit_fault(request, call)
            reply = refusal(fault, self.retry_after)
            counted = False
            if not reply and not budget.remaining:
                reply = error_reply(403, "API rate limit exceeded. Wait for the limit to reset.")
            if not reply:
                reply = _conditional(request, _run(route, call, arguments))
                counted = not (reply.status == 304 and call.authorized)
                if counted:
                    budget.used += 1
            if fault is HttpFault.ANSWER_LOST:
                reply = Reply(0)
            reply.truncated = fault is HttpFault.TRUNCATED
            reply.stalled = fault is HttpFault.STALLED
            reply.headers |= budget.headers() | {"Date": format_datetime(call.now.astimezone(UTC), usegmt=True)}
            return self._record(request, call, route, reply, counted)

    def _write_limit_fault(self, request: Request, call: Call) -> HttpFault | None:
        """Return the fault of a write that comes too soon after the last, or creates too much in an hour."""
        if not _is_write(request.method, call.body) or self.quirks.creations_per_hour is None:
            return None
        since = call.now - timedelta(hours=1)
        writes = [entry for entry in self.requests if entry.is_write and entry.status < 300 and entry.at > since]
        if writes and call.now - writes[-1].at < timedelta(seconds=1):
            return HttpFault.SUBMITTED_TOO_QUICKLY
        is_full = sum(entry.method == "POST" for entry in writes) >= self.quirks.creations_per_hour
        return HttpFault.SECONDARY_LIMIT_WITHOUT_RETRY_AFTER if is_full and request.method == "POST" else None

    def _answer_storage(self, request: Request) -> Reply:
        """Respond to a storage request. Like the real storage, it refuses one that carries a token."""
        with self.lock:
            route, arguments = _match(storage_routes.ROUTES, request.method, request.path)
            call = self._call(request, request.path)
            if call.authorized:
                reply = storage_routes.storage_error(400, "InvalidAuthenticationInfo")
            else:
                fault = self.faults.draw(route.name, STORAGE_FAULTS)
                reply = refusal(fault, self.retry_after) or _run(route, call, arguments)
                reply.truncated = fault is HttpFault.TRUNCATED
                reply.stalled = fault is HttpFault.STALLED
            return self._record(request, call, route, reply)

    def _route_api(self, request: Request) -> tuple[Route, Sequence[str], str]:
        """Return the route, its arguments, and the path that paging links use."""
        match = REPOSITORY_PATH.fullmatch(request.path)
        if not match:
            return *_match(SITE_ROUTES, request.method, request.path), request.path
        name, number, rest = match.groups("")
        route, arguments = _match(REPOSITORY_ROUTES, request.method, rest)
        known = name.lower() == self.world.name.lower() or number == str(self.world.id)
        if not known or self.world.hidden or (self.world.private and "authorization" not in request.headers):
            route = route._replace(answer=_not_found)
        return route, arguments, f"/repositories/{self.world.id}{rest}"

    def _call(self, request: Request, path: str) -> Call:
        authorized = "authorization" in request.headers
        login = self.logins.get(request.headers.get("authorization", "").rpartition(" ")[2], "")
        now = self.clock()
        body = _document(request)
        return Call(self.world, self.quirks, now, self.url, self.s3_url, path, request.query, authorized, login, body)

    def _record(self, request: Request, call: Call, route: Route, reply: Reply, counted: bool = False) -> Reply:
        """Add the request to `requests`, and return `reply`."""
        self.requests.append(
            RequestLogEntry(
                request.method,
                request.path,
                request.query,
                route.name,
                reply.status,
                call.authorized,
                counted,
                call.now,
                call.body,
            )
        )
        return reply

    def _budget_of(self, call: Call) -> Budget:
        return self.budget if call.authorized else self._anonymous_budget


def _get_user(call: Call) -> Reply:
    return json_reply(user_json(call.login)) if call.authorized else error_reply(401, "Requires authentication")


SITE_ROUTES = [Route("user", "/user", _get_user), *runner_routes.ORGANIZATION_ROUTES, *graphql_routes.ROUTES]


def _document(request: Request) -> Any:
    """Return the request's JSON body, or None if it has none."""
    try:
        return orjson.loads(request.body)
    except orjson.JSONDecodeError:
        return None


def _not_found(call: Call, *arguments: str) -> Reply:
    raise ApiError


def _match(routes: Sequence[Route], method: str, path: str) -> tuple[Route, Sequence[str]]:
    """Return the first route that matches, with its arguments, or else a route that answers 404."""
    for route in routes:
        if method != route.method:
            continue
        match = re.fullmatch(route.pattern, path)
        if match:
            return route, match.groups()
    return Route("unknown", "", _not_found), ()


def _run(route: Route, call: Call, arguments: Sequence[str]) -> Reply:
    """Call a route, turning an `ApiError` into its response."""
    try:
        return route.answer(call, *arguments)
    except ApiError as error:
        return error.reply


def _conditional(request: Request, reply: Reply) -> Reply:
    """Add an ETag to a successful GET, or return a 304 if the client already has that ETag."""
    if reply.status != 200 or request.method != "GET":
        return reply
    etag = f'W/"{hashlib.sha1(reply.body).hexdigest()}"'
    reply.headers["ETag"] = etag
    return Reply(304, headers={"ETag": etag}) if request.headers.get("if-none-match") == etag else reply
