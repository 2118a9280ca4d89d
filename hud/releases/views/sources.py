"""Names and links the original changes of backports."""

from collections.abc import Sequence
from typing import NamedTuple

from django.http import HttpRequest

from hud.accounts.queries import visible_repositories
from hud.ci.models import Commit, PullRequest
from hud.core.links import page_url
from hud.core.models import Repository
from hud.releases.models import Backport
from hud.releases.queries.branches import related_repositories
from ingest.parsers.bot_comments import WHOLE_SHA


class BackportSource(NamedTuple):
    """The original change of a backport, as a page shows it."""

    name: str
    title: str
    href: str
    """Empty unless it has a page here."""
    pull: int | None = None
    """Its number, if it is a stored pull request of this repository."""
    sha: str = ""
    """Its commit, where a backport names the whole SHA."""


def backport_sources(
    request: HttpRequest, repository: Repository, backports: Sequence[Backport]
) -> dict[str, BackportSource]:
    """Return the original of each backport by `Backport.source`, linked if the user can see its page."""
    if not backports:
        return {}
    family = related_repositories(repository, visible_repositories(request.user))
    by_name = {"": repository}
    for member in family:
        by_name[member.slug] = member
        by_name[member.full_name.lower()] = member
    pulls = PullRequest.objects.filter(
        repository__in=family, number__in={backport.source_pull or 0 for backport in backports}
    )
    commits = Commit.objects.filter(repository__in=family, sha__in={backport.source_sha for backport in backports})
    stored = {*pulls.values_list("repository_id", "number"), *commits.values_list("repository_id", "sha")}
    sources = {}
    for backport in sorted(backports, key=lambda backport: bool(backport.source_sha)):
        source_repository = by_name.get(backport.source_repository)
        href = ""
        if source_repository and (source_repository.pk, backport.source_pull) in stored:
            href = page_url(source_repository, "pull", backport.source_pull)
        elif source_repository and (source_repository.pk, backport.source_sha) in stored:
            href = page_url(source_repository, "commit", backport.source_sha)
        is_own_pull = source_repository == repository and (repository.pk, backport.source_pull) in stored
        sha = backport.source_sha if WHOLE_SHA.fullmatch(backport.source_sha) else ""
        name = _source_name(backport, source_repository)
        sources[backport.source] = BackportSource(
            name, backport.title, href, backport.source_pull if is_own_pull else None, sha
        )
    return sources


def _source_name(backport: Backport, source_repository: Repository | None) -> str:
    """Return `#12` or a short SHA, prefixed with the repository's name if the original is in another."""
    prefix = backport.source_repository
    if prefix and source_repository:
        prefix = source_repository.full_name
    if backport.source_pull:
        return f"{prefix}#{backport.source_pull}"
    return f"{prefix}@{backport.source_sha[:7]}".lstrip("@")
