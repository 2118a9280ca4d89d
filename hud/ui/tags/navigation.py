"""The navigation, as links."""

from typing import NamedTuple
from urllib.parse import urlencode

from django import template
from django.http import HttpRequest
from django.template import RequestContext
from django.urls import reverse

from hud.accounts.queries import is_administrator
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.navigation import IS_ADMINISTRATOR, MAY_ADMINISTER, SIGNED_IN, NavigationEntry
from hud.ui.queries import available_contents
from hud.ui.views.base import FILTERS
from hud.ui.views.navigation import ASIDE, SITE, visible_entries

register = template.Library()


class Link(NamedTuple):
    """One link of the navigation, and whether it leads to the open page."""

    label: str
    href: str
    current: bool


class Navigation(NamedTuple):
    """The links in the header of a repository's page."""

    tabs: list[Link]
    aside: list[Link]
    pages: list[Link]
    """The pages of the current tab."""
    contents: set[str]
    """A page leaves out its own parts by these too."""


@register.simple_tag(takes_context=True)
def navigation(context: RequestContext) -> Navigation:
    """Build the tabs that the repository's contents and the reader's rights allow."""
    repository = context["repository"]
    request = context.request
    page = _page_of(request)
    rights = {right for right in (MAY_ADMINISTER, IS_ADMINISTRATOR) if context.get(right)}
    contents = available_contents(repository)
    filters = _filters(request, repository)
    sections = visible_entries(contents | rights, page)

    def link(label: str, entries: list[NavigationEntry]) -> Link:
        name = entries[0].page
        arguments = [repository.default_branch] if name == "grid" else []
        href = page_url(repository, name, *arguments, **filters)
        return Link(label, href, any(entry.contains(page) for entry in entries))

    links = [link(label, entries) for label, entries in sections.items()]
    return Navigation(
        tabs=[tab for tab in links if tab.label not in ASIDE],
        aside=[tab for tab in links if tab.label in ASIDE],
        pages=[link(entry.label, [entry]) for tab in links if tab.current for entry in sections[tab.label]],
        contents=contents,
    )


@register.simple_tag(takes_context=True)
def site_navigation(context: RequestContext) -> list[Link]:
    """Build the tabs of the pages that belong to no repository."""
    user = context.request.user
    page = _page_of(context.request)
    rights = {SIGNED_IN: user.is_authenticated, IS_ADMINISTRATOR: is_administrator(user)}
    held_rights = {right for right, held in rights.items() if held}
    entries = [entry for entry in SITE if entry.is_offered(held_rights)]
    return [Link(entry.label, reverse(entry.page), entry.contains(page)) for entry in entries]


@register.simple_tag(takes_context=True)
def sign_in_url(context: RequestContext) -> str:
    """Return the URL that signs in and comes back to this page, or to where a sign-in page was going."""
    request = context.request
    url = reverse("sign-in")
    back = request.GET.get("next") if request.path.startswith(url) else request.get_full_path()
    return f"{url}?{urlencode({'next': back}, safe='/')}" if back else url


def _page_of(request: HttpRequest) -> str:
    """Return the route name of the open page."""
    match = request.resolver_match
    if match is None:
        return ""
    if match.url_name:
        return match.url_name
    # The short URLs of a repository and of its grid have no names.
    return "grid" if match.route.startswith("hud/") else "repository"


def _filters(request: HttpRequest, repository: Repository) -> dict[str, str | None]:
    """Return the filters to carry to the next page. The grid has its branch in the path."""
    filters = {key: request.GET.get(key) for key in (*FILTERS, "owner")}
    branch = request.resolver_match and request.resolver_match.kwargs.get("branch")
    if branch and branch != repository.default_branch and repository.is_trunk(branch):
        filters["branch"] = branch
    return filters
