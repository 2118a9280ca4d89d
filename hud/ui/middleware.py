"""Sends a browser that opens a form's URL, as from its history or after signing in, to the page above it."""

from collections.abc import Callable
from http import HTTPStatus
from pathlib import PurePosixPath

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import get_script_prefix, is_valid_path
from django.utils.encoding import escape_uri_path

PROGRAM_PATHS = ("/api/", "/webhooks/")


class FormUrlMiddleware:
    """Redirects a GET of a URL that takes only POST to the nearest URL above it, instead of answering 405."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        is_refused = request.method == "GET" and response.status_code == HTTPStatus.METHOD_NOT_ALLOWED
        if not is_refused or request.path_info.startswith(PROGRAM_PATHS):
            return response
        above = (f"{parent}{end}" for parent in PurePosixPath(request.path_info).parents for end in ("", "/"))
        path = next(filter(is_valid_path, above))
        return HttpResponseRedirect(escape_uri_path(get_script_prefix() + path.lstrip("/")))
