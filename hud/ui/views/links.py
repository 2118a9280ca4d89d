"""The address of everything that has a page."""

from functools import lru_cache
from urllib.parse import urlencode

from django.urls import get_script_prefix, reverse

from hud.core.models import Repository

QUERY_STRING_PAGES = {
    "test": ("test", "id"),
    "host": ("host", "name"),
    "pool": ("pool", "name"),
    "lane": ("lane", "id"),
}
"""Names that can hold any character go in the query string, of this page and under this parameter."""
STAND_IN = "9071532864"


def page_url(repository: Repository, page: str, *arguments: object, **query: object) -> str:
    if page in QUERY_STRING_PAGES and arguments:
        page, parameter = QUERY_STRING_PAGES[page]
        return page_url(repository, page, **{parameter: arguments[0]}, **query)
    if not arguments:
        path = _path(get_script_prefix(), page, repository.full_name)
    elif len(arguments) == 1 and (key := str(arguments[0])).isascii() and key.isalnum():
        before, _, after = _path(get_script_prefix(), page, repository.full_name, STAND_IN).rpartition(STAND_IN)
        path = before + key + after
    else:
        path = reverse(page, args=[*repository.full_name.split("/"), *arguments])
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


@lru_cache(maxsize=2048)
def _path(prefix: str, page: str, name: str, *arguments: str) -> str:
    """A page can have thousands of links, and `reverse` is slow. It reads the `prefix` by itself."""
    return reverse(page, args=[*name.split("/"), *arguments])
