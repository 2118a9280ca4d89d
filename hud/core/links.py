"""Builds the URLs of our pages: `page_url` for a path, and `absolute_url` for a link that leaves the site."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest
from django.urls import get_script_prefix, reverse

if TYPE_CHECKING:
    from hud.core.models import Repository

DEFAULT_BASE_URL = "http://127.0.0.1:8000"
QUERY_STRING_PAGES = {
    "test": ("test", "id"),
    "host": ("host", "name"),
    "pool": ("pool", "name"),
    "lane": ("lane", "id"),
    "skip": ("skips", "reason"),
}
"""Names that can hold any character go in the query string, of this page and under this parameter."""


def base_url(request: HttpRequest | None = None) -> str:
    """Return the site's URL without a final slash: HUD_BASE_URL, the request's host, or where it was last served."""
    if settings.HUD_BASE_URL:
        return str(settings.HUD_BASE_URL)
    if request is not None:
        return request.build_absolute_uri("/").rstrip("/")
    try:
        return served_url_file().read_text().strip() or DEFAULT_BASE_URL
    except OSError:
        return DEFAULT_BASE_URL


def served_url_file() -> Path:
    """Return the file in which `hud serve` leaves its URL for the other commands."""
    return Path(settings.HUD_DATA_DIR, "served-url")


def absolute_url(path: str, request: HttpRequest | None = None) -> str:
    """Return the full URL of a path on this site."""
    return base_url(request) + path


def page_url(repository: "Repository", page: str, *arguments: object, **query: object) -> str:
    """Return the path of a repository's page by its route's name. Empty values are left out of the query string."""
    if page in QUERY_STRING_PAGES and arguments:
        page, parameter = QUERY_STRING_PAGES[page]
        return page_url(repository, page, **{parameter: arguments[0]}, **query)
    path = _cached_reverse(get_script_prefix(), page, *repository.full_name.split("/"), *map(str, arguments))
    given = {name: value for name, value in query.items() if value not in (None, "")}
    query_string = urlencode(given, doseq=True)
    return f"{path}?{query_string}" if query_string else path


def url_by_id(repository: "Repository", page: str) -> Callable[[int], str]:
    """Return a function that gives the path of a page that ends with an id. Grids and charts have thousands."""
    prefix = page_url(repository, page, 1).removesuffix("1")
    return lambda key: f"{prefix}{key}"


@lru_cache(maxsize=8192)
def _cached_reverse(script_prefix: str, page: str, *arguments: str) -> str:
    """Call `reverse` once for each path, since a page repeats many links and is fetched again as it stays open.

    `reverse` reads the script prefix by itself, which is here only as a part of the cache's key.
    """
    return reverse(page, args=arguments)


STAND_IN = "9071532864"
"""Unused. It stays only because a release had this name."""
