"""The search box's results. A single hit, or the only exact one, is opened at once."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render

from hud.accounts.queries import visible_repositories
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.queries.repositories import named
from hud.dashboard.queries.search import MAX_HITS, SearchHit, search
from hud.releases.queries.branches import followed_branches
from hud.ui.views.base import render_page, repository_page
from ingest.parsers.pasted_urls import PastedUrl, parse_pasted_url

MAX_QUERY_LENGTH = 2000
PYTORCH = "pytorch/pytorch"
"""What PyTorch's HUD means by a URL with no repository."""
PAGES = {"branch": "grid"}


class SearchResult(NamedTuple):
    """A hit, with the repository that it is in."""

    repository: Repository
    hit: SearchHit

    @property
    def href(self) -> str:
        """The URL of the hit's page."""
        kind = self.hit.kind
        if kind == "repository":
            return page_url(self.repository, "repository")
        return page_url(self.repository, PAGES.get(kind, kind), self.hit.key)


@repository_page
def search_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Search one repository for the `q` parameter."""
    href, context = _run_search(request, [repository])
    return redirect(href) if href else render_page(request, repository, "dashboard/search.html", **context)


def search_everywhere(request: HttpRequest) -> HttpResponseBase:
    """Search every repository that the user may see for the `q` parameter."""
    href, context = _run_search(request, list(visible_repositories(request.user).order_by("slug")))
    return redirect(href) if href else render(request, "dashboard/search.html", context)


def _run_search(request: HttpRequest, repositories: list[Repository]) -> tuple[str, dict[str, object]]:
    """Search, and return the URL to redirect to ("" unless there is a single best hit) and the page's variables."""
    phrase = request.GET.get("q", "").strip()[:MAX_QUERY_LENGTH]
    # A URL names its own repository, whose numbers mean nothing in another.
    pasted = parse_pasted_url(phrase)
    visible = visible_repositories(request.user)
    home = visible.filter(named(pasted.repository or PYTORCH)).first() if pasted else None
    results = []
    if pasted and (home or not pasted.repository):
        searched = [home] if home else repositories
        results = [SearchResult(item, hit) for item in searched for hit in _hits_for_url(item, pasted)]
    elif phrase:
        for repository in repositories:
            hits = [*_repository_and_branch_hits(repository, phrase), *search(repository, phrase)]
            results += [SearchResult(repository, hit) for hit in hits]
    best = [result for result in results if result.hit.label == phrase] or results
    context = {"phrase": phrase, "results": results, "max_hits": MAX_HITS, "pasted": pasted, "home": home}
    href = best[0].href if len(best) == 1 else ""
    return href, context


def _hits_for_url(repository: Repository, pasted: PastedUrl) -> list[SearchHit]:
    """Find what a pasted GitHub URL points at."""
    if pasted.kind == "repository":
        return _repository_and_branch_hits(repository, repository.full_name)
    if pasted.kind == "branch":
        # A file or a page number may follow the branch.
        return [
            SearchHit("branch", name, name)
            for name in followed_branches(repository)
            if f"{pasted.key}/".startswith(f"{name}/")
        ]
    return [hit for hit in search(repository, pasted.key) if hit.kind == pasted.kind and _is_key(hit, pasted.key)]


def _is_key(hit: SearchHit, key: str) -> bool:
    """Return whether the hit has this key. A commit's may be shortened."""
    return str(hit.key).startswith(key.lower()) if hit.kind == "commit" else str(hit.key) == key


def _repository_and_branch_hits(repository: Repository, phrase: str) -> list[SearchHit]:
    """Find the repository itself and its trunk branches, by their whole names."""
    names = [("repository", repository.full_name), *(("branch", name) for name in followed_branches(repository))]
    return [SearchHit(kind, name, name) for kind, name in names if name.lower() == phrase.lower()]
