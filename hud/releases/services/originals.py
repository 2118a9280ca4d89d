"""Finds the change that a `cherry picked from` trailer names, here or upstream."""

from hud.ci.models import Commit, PullRequest
from hud.core.models import Repository
from hud.releases.queries.branches import related_repositories, upstream_name
from ingest.parsers.bot_comments import cherry_picked_shas
from ingest.parsers.refs import resolved_pulls
from ingest.records.comments import CherryPickSource

FULL_SHA = 40


class CherryPickResolver:
    """Resolves cherry-picks to their originals in a repository or its public upstream, caching the lookups."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.titles: dict[str, str] = {}
        """The titles of the commits that were found, by SHA."""
        # Whoever may read the fork would read a private upstream's titles here.
        upstream = related_repositories(repository)[0] if upstream_name(repository) else repository
        self._searched = (
            [repository] if upstream.private or upstream.hidden or upstream == repository else [repository, upstream]
        )
        self._cache: dict[str, CherryPickSource | None] = {}

    def of(self, text: str) -> list[CherryPickSource]:
        """Return the original for each `cherry picked from` trailer in the text.

        An original that is not stored is known by the merge bot's line, which the cherry-pick copies.
        """
        shas = cherry_picked_shas(text)
        resolved = resolved_pulls(text) if shas else []
        pulls_by_sha = dict(zip(shas, resolved, strict=True)) if len(shas) == len(resolved) else {}
        sources = []
        for sha in shas:
            if sha not in self._cache:
                self._cache[sha] = self._look_up(sha)
            source = self._cache[sha] or CherryPickSource(sha=sha)
            if sha in pulls_by_sha and not source.pull:
                repository_name, number = pulls_by_sha[sha]
                source = self.named(CherryPickSource(repository_name, number, source.sha))
            sources.append(source)
        return sources

    def named(self, source: CherryPickSource) -> CherryPickSource:
        """Return the source with its repository's name in lower case, or empty if it is this repository."""
        name = source.repository.lower()
        is_own = name in (self.repository.slug, self.repository.full_name.lower())
        return CherryPickSource("" if is_own else name, source.pull, source.sha)

    def _look_up(self, sha: str) -> CherryPickSource | None:
        """Find a stored commit by its whole or short SHA, and return it with its pull request if known."""
        lookup = "sha" if len(sha) >= FULL_SHA else "sha__startswith"
        for repository in self._searched:
            commit = Commit.objects.filter(repository=repository, **{lookup: sha}).exclude(message="").first()
            if commit:
                self.titles[commit.sha] = commit.title
                pulls = PullRequest.objects.filter(repository=repository).values_list("number", flat=True)
                number = commit.pull or pulls.filter(merge_commit_sha=commit.sha).first()
                if number:
                    return self.named(CherryPickSource(repository.full_name, number, commit.sha))
                # A fork's default branch repeats its upstream's commits.
                resolved = resolved_pulls(commit.message)
                if resolved:
                    return self.named(CherryPickSource(*resolved[-1], commit.sha))
                return self.named(CherryPickSource(repository.full_name, None, commit.sha))
        return None
