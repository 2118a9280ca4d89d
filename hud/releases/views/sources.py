"""How the original of a backport is named, and where its name leads."""

from collections.abc import Sequence
from typing import NamedTuple

from django.http import HttpRequest

from hud.accounts.queries import visible_repositories
from hud.ci.models import Commit, PullRequest
from hud.core.links import page_url
from hud.core.models import Repository
from hud.releases.models import Backport
from hud.releases.queries.branches import related_repositories


class BackportSource(NamedTuple):
    name: str
    title: str
    href: str
    """Empty unless it has a page here."""


def backport_sources(
    request: HttpRequest, repository: Repository, backports: Sequence[Backport]
) -> dict[str, BackportSource]:
    if not backports:
        return {}
    family = related_repositories(repository, visible_repositories(request.user))
    homes = {"": repository} | {name: item for item in family for name in (item.slug, item.full_name.lower())}
    pulls = PullRequest.objects.filter(repository__in=family, number__in={item.source_pull or 0 for item in backports})
    commits = Commit.objects.filter(repository__in=family, sha__in={item.source_sha for item in backports})
    stored = {*pulls.values_list("repository_id", "number"), *commits.values_list("repository_id", "sha")}
    sources = {}
    for item in sorted(backports, key=lambda item: bool(item.source_sha)):
        home = homes.get(item.source_repository)
        href = ""
        for page, key in (("commit", item.source_sha), ("pull", item.source_pull)):
            if home and (home.pk, key) in stored:
                href = page_url(home, page, key)
        prefix = item.source_repository and (home.full_name if home else item.source_repository)
        name = f"{prefix}#{item.source_pull}" if item.source_pull else f"{prefix}@{item.source_sha[:7]}".lstrip("@")
        sources[item.source] = BackportSource(name, item.title, href)
    return sources
