"""The search box's results. A single hit, or the only exact one, is opened at once."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render

from hud.accounts.queries import visible_repositories
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.queries.repositories import named
from hud.dashboard.queries import MAX_HITS, SearchHit, search
from hud.releases.queries.branches import followed_branches
from hud.ui.views.base import render_page, repository_page
from ingest.parsers.pasted_urls import PastedUrl, parse_pasted_url

MAX_QUERY_LENGTH = 2000
PAGES = {"branch": "grid"}


class SearchResult(NamedTuple):
    repository: Repository
    hit: SearchHit

    @property
    def href(self) -> str:
        kind = self.hit.kind
        key = self.hit.key
        return page_url(self.repository, PAGES.get(kind, kind), *([] if kind == "repository" else [key]))


@repository_page
def search_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    href, context = _answer(request, [repository])
    return redirect(href) if href else render_page(request, repository, "dashboard/search.html", **context)


def search_everywhere(request: HttpRequest) -> HttpResponseBase:
    href, context = _answer(request, list(visible_repositories(request.user).order_by("slug")))
    return redirect(href) if href else render(request, "dashboard/search.html", context)


def _answer(request: HttpRequest, repositories: list[Repository]) -> tuple[str, dict[str, object]]:
    """Where to go at once, or else what to show."""
    phrase = request.GET.get("q", "").strip()[:MAX_QUERY_LENGTH]
    # An address names its own repository, whose numbers mean nothing in another.
    pasted = parse_pasted_url(phrase)
    home = visible_repositories(request.user).filter(named(pasted.repository)).first() if pasted else None
    if pasted and home:
        found = [SearchResult(home, hit) for hit in _pointed_at(home, pasted)]
    else:
        found = [
            SearchResult(own, hit)
            for own in repositories
            if phrase
            for hit in (*_places(own, phrase), *search(own, phrase))
        ]
    exact = [item for item in found if item.hit.label == phrase] or found
    context = {"phrase": phrase, "found": found, "most": MAX_HITS, "pasted": pasted, "home": home}
    return exact[0].href if len(exact) == 1 else "", context


def _pointed_at(repository: Repository, pasted: PastedUrl) -> list[SearchHit]:
    if pasted.kind == "repository":
        return _places(repository, repository.full_name)
    if pasted.kind == "branch":
        # A file or a page number may follow the branch.
        return [
            SearchHit("branch", name, name)
            for name in followed_branches(repository)
            if f"{pasted.key}/".startswith(f"{name}/")
        ]
    return [hit for hit in search(repository, pasted.key) if hit.kind == pasted.kind and _is_key(hit, pasted.key)]


def _is_key(hit: SearchHit, key: str) -> bool:
    return str(hit.key).startswith(key.lower()) if hit.kind == "commit" else str(hit.key) == key


def _places(repository: Repository, phrase: str) -> list[SearchHit]:
    """The repository itself and its trunk branches, by their whole names."""
    names = [("repository", repository.full_name), *(("branch", name) for name in followed_branches(repository))]
    return [SearchHit(kind, name, name) for kind, name in names if name.lower() == phrase.lower()]
