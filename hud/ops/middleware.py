"""Logs each request, and answers for a bucket that is down."""

import logging
import time
from collections.abc import Callable
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse

from hud.core.services.storage import StorageError

logger = logging.getLogger("hud.requests")

POLLED_ROUTES = ("healthz", "metrics", "repos/<owner>/<repo>/revision")


class RequestLogMiddleware:
    """Logs each request without any secret in its URL, and turns a storage failure into a 503."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        began = time.monotonic()
        response = self.get_response(request)
        match = request.resolver_match
        seconds = round(time.monotonic() - began, 3)
        route = match.route if match else None
        # Other paths can contain a link's token, and a query string can contain GitHub's codes.
        harmless = match and (not match.kwargs or ("repo" in match.kwargs and "token" not in match.kwargs))
        path = quote(request.path) if harmless else f"/{route or '...'}"
        fields = {"method": request.method, "path": path, "route": route, "status": response.status_code}
        logger.log(
            logging.DEBUG if route in POLLED_ROUTES else logging.INFO,
            "%s %s %d in %.3f s",
            request.method,
            path,
            response.status_code,
            seconds,
            extra={"fields": fields | {"seconds": seconds}},
        )
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """Answer a `StorageError` with a 503, and leave other errors to Django."""
        if not isinstance(error, StorageError):
            return None
        logger.error("the storage failed: %s", error)
        text = "The storage for logs cannot be used just now. Try again later; `hud doctor` gives the cause.\n"
        return HttpResponse(text, status=503, content_type="text/plain")
