"""The owners' part of the filter bar and of the pages of tests and incidents."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.template import RequestContext

from hud.owners.queries import OwnersByFile, file_owners, owners_in

register = template.Library()

MAX_SHOWN = 3


def _owners_by_file(context: RequestContext) -> OwnersByFile:
    """Return the page's `owners_by_file`, or else those of all test files, read once for each request."""
    request: Any = context.request
    if not hasattr(request, "file_owners"):
        given = context.get("owners_by_file")
        request.file_owners = file_owners(context["repository"]) if given is None else given
    owners: OwnersByFile = request.file_owners
    return owners


@register.simple_tag(takes_context=True)
def owners_of(context: RequestContext, tests: str | Iterable[str]) -> list[str]:
    """Return the owners of a test, or of several."""
    return owners_in(_owners_by_file(context), [tests] if isinstance(tests, str) else tests) if tests else []


@register.inclusion_tag("owners/links.html", takes_context=True)
def owner_links(context: RequestContext, tests: str | Iterable[str], page: str) -> dict[str, Any]:
    """Show the first owners of the tests, each linked to their list on the named page."""
    owners = owners_of(context, tests)
    shared = {"repository": context["repository"], "bar": context.get("bar")}
    return shared | {"list_page": page, "owners": owners[:MAX_SHOWN], "others": owners[MAX_SHOWN:]}


@register.inclusion_tag("owners/filter.html", takes_context=True)
def owner_filter(context: RequestContext, chosen: str) -> dict[str, Any]:
    """Show the filter bar's choice of owner, if any test has one."""
    owners = {owner for owners in _owners_by_file(context).values() for owner in owners}
    return {"owners": sorted({*owners, chosen} - {""}, key=str.casefold), "chosen": chosen}
