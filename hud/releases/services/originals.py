"""Finds the change that a `cherry picked from` trailer names, here or upstream."""

from hud.ci.models import Commit, PullRequest
from hud.core.models import Repository
from hud.releases.queries.branches import related_repositories, upstream_name
from ingest.parsers.bot_comments import cherry_picked_shas
from ingest.parsers.refs import resolved_pulls
from ingest.records.comments import CherryPickSource

FULL_SHA = 40


class CherryPickResolver:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.titles: dict[str, str] = {}
        """Of the commits that were found, by SHA."""
        # Whoever may read the fork would read a private upstream's titles here.
        upstream = related_repositories(repository)[0] if upstream_name(repository) else repository
        self._homes = [repository] if upstream.private or upstream == repository else [repository, upstream]
        self._found: dict[str, CherryPickSource | None] = {}

    def of(self, text: str) -> list[CherryPickSource]:
        """One for each trailer. An original that is not stored is known by the merge bot's line, which is copied."""
        shas = cherry_picked_shas(text)
        resolved = resolved_pulls(text) if shas else []
        told = dict(zip(shas, resolved, strict=True)) if len(shas) == len(resolved) else {}
        sources = []
        for sha in shas:
            if sha not in self._found:
                self._found[sha] = self._stored(sha)
            found = self._found[sha] or CherryPickSource(sha=sha)
            sources.append(
                self.named(CherryPickSource(*told[sha], found.sha)) if sha in told and not found.pull else found
            )
        return sources

    def named(self, source: CherryPickSource) -> CherryPickSource:
        name = source.repository.lower()
        is_own = name in (self.repository.slug, self.repository.full_name.lower())
        return CherryPickSource("" if is_own else name, source.pull, source.sha)

    def _stored(self, sha: str) -> CherryPickSource | None:
        lookup = "sha" if len(sha) >= FULL_SHA else "sha__startswith"
        for home in self._homes:
            commit = Commit.objects.filter(repository=home, **{lookup: sha}).exclude(message="").first()
            if commit:
                self.titles[commit.sha] = commit.title
                pulls = PullRequest.objects.filter(repository=home).values_list("number", flat=True)
                number = commit.pull or pulls.filter(merge_commit_sha=commit.sha).first()
                if number:
                    return self.named(CherryPickSource(home.full_name, number, commit.sha))
                # A fork's default branch repeats its upstream's commits.
                resolved = resolved_pulls(commit.message)
                if resolved:
                    return self.named(CherryPickSource(*resolved[-1], commit.sha))
                return self.named(CherryPickSource(home.full_name, None, commit.sha))
        return None
