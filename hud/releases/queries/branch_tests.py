"""Failing tests by branch, across an upstream and its forks, and the commits that may mend them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from hud.ci.models import Commit, TrunkCommit
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.releases.analysis.test_status import Standing
from hud.releases.models import Backport, BranchSummary, BranchTest
from hud.releases.queries.branches import related_repositories, upstream_name, version_order


@dataclass(frozen=True)
class FixCandidate:
    commit: Commit
    why: str
    held_by: list[BranchSummary]
    """The failing branches that have it already."""
    backports: list[Backport]


@dataclass(frozen=True)
class Fix:
    mended: BranchTest
    """On a default branch."""
    failing: list[BranchTest]
    candidates: list[FixCandidate]

    @property
    def had_another_error(self) -> bool:
        return bool(self.mended.signature) and all(row.signature != self.mended.signature for row in self.failing)

    @property
    def candidate_to_backport(self) -> FixCandidate | None:
        """The likeliest, unless every failing branch has it, or a backport of it."""
        for candidate in self.candidates[:1]:
            taken = {(item.repository_id, item.branch) for item in candidate.backports if item.state != "closed"}
            taken |= {(item.repository_id, item.branch) for item in candidate.held_by}
            if any((row.summary.repository_id, row.summary.branch) not in taken for row in self.failing):
                return candidate
        return None


class BranchComparison:
    def __init__(self, repository: Repository, visible: QuerySet[Repository], gpu: str = "") -> None:
        self.family = related_repositories(repository, visible)
        stored = group_by(BranchSummary.objects.filter(repository__in=self.family), lambda item: item.repository_id)
        self.branches: list[BranchSummary] = []
        """Of each repository the default branch, and then the newest release first."""
        for member in self.family:
            own = sorted(stored.get(member.pk, ()), key=lambda item: version_order(item.branch), reverse=True)
            for summary in own:
                summary.repository = member
            self.branches += sorted(own, key=lambda item: item.branch != member.default_branch)
        self.rows = BranchTest.objects.filter(summary__in=self.branches, **({"gpu": gpu} if gpu else {}))
        self.failing = self.rows.filter(standing=Standing.FAILING)

    def failing_counts(self) -> dict[int, int]:
        return dict(self.failing.values_list("summary_id").annotate(Count("test", distinct=True)))

    def failing_tests(self) -> QuerySet[BranchTest, Any]:
        """Those that fail on the most branches first."""
        counted = self.failing.values("test").annotate(branches=Count("summary", distinct=True))
        return counted.order_by("-branches", "test").values_list("test", flat=True)

    def results(self, tests: Collection[str]) -> dict[str, list[BranchTest]]:
        summaries = {summary.pk: summary for summary in self.branches}
        rows = list(self.rows.filter(test__in=tests).order_by("gpu"))
        for row in rows:
            row.summary = summaries[row.summary_id]
        return group_by(rows, lambda row: row.test)

    def fixed_tests(self) -> list[str]:
        """They fail on one branch, and were mended on a default branch that it can take commits from."""
        tests = set(self.rows.filter(candidate_count__gt=0).values_list("test", flat=True))
        return sorted(test for test, rows in self.results(tests).items() if self._pairs(rows))

    def fixes(self, tests: Collection[str]) -> list[Fix]:
        pairs = [pair for _, rows in sorted(self.results(tests).items()) for pair in self._pairs(rows)]
        shas = {sha for mended, _ in pairs for sha, _ in mended.candidates}
        stored = Commit.objects.filter(repository__in=self.family, sha__in=shas).defer("files")
        commits = {(commit.repository_id, commit.sha): commit for commit in stored}
        lines = TrunkCommit.objects.filter(commit__in=commits.values())
        held = set(lines.values_list("repository_id", "branch", "commit__sha"))
        numbers = {commit.pull for commit in commits.values() if commit.pull}
        picked = Q(source_sha__in=shas) | Q(source_pull__in=numbers)
        backports = list(Backport.objects.filter(picked, repository__in=self.family).select_related("repository"))
        fixes = []
        for mended, failing in pairs:
            home = mended.summary.repository
            targets = list(dict.fromkeys(row.summary for row in failing))
            candidates = [
                FixCandidate(
                    commit,
                    why,
                    [target for target in targets if (target.repository_id, target.branch, sha) in held],
                    [item for item in backports if _copies(item, home, commit, targets)],
                )
                for sha, why in mended.candidates
                if (commit := commits.get((home.pk, sha)))
            ]
            fixes.append(Fix(mended, failing, candidates))
        return fixes

    def _pairs(self, rows: Sequence[BranchTest]) -> list[tuple[BranchTest, list[BranchTest]]]:
        failing = (row for row in rows if row.standing == Standing.FAILING)
        by_source = group_by(failing, lambda row: _fixed_for(row, rows))
        return [(mended, own) for mended, own in by_source.items() if mended]


def _fixed_for(failing: BranchTest, rows: Sequence[BranchTest]) -> BranchTest | None:
    """A pass is worth more than a skip, and the repository's own default branch more than its upstream's."""
    own = failing.summary.repository
    found = []
    for names in ({own.slug}, {upstream_name(own).lower()}):
        there = [row for row in rows if _is_default_of(row.summary, names)]
        alike = [row for row in there if row.gpu == failing.gpu] or there
        if all(row.standing != Standing.FAILING for row in alike):
            found += [row for row in alike if row.candidate_count]
    return min(found, key=lambda row: row.standing != Standing.PASSING, default=None)


def _is_default_of(summary: BranchSummary, names: Collection[str]) -> bool:
    repository = summary.repository
    is_named = repository.slug in names or repository.full_name.lower() in names
    return is_named and summary.branch == repository.default_branch


def _copies(backport: Backport, home: Repository, commit: Commit, targets: Iterable[BranchSummary]) -> bool:
    if (backport.repository_id, backport.branch) not in ((item.repository_id, item.branch) for item in targets):
        return False
    from_home = (backport.source_repository or backport.repository.slug) in (home.slug, home.full_name.lower())
    return backport.source_sha == commit.sha or (
        from_home and bool(commit.pull) and backport.source_pull == commit.pull
    )
