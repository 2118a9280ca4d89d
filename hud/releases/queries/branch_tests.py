"""Failing tests by branch, across an upstream and its forks, and the commits that may fix them."""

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
    """A commit that may have fixed a test, with its backports to the branches where the test still fails."""

    commit: Commit
    why: str
    held_by: list[BranchSummary]
    """The failing branches that have it already."""
    backports: list[Backport]


@dataclass(frozen=True)
class Fix:
    """A test that fails on some branches and was fixed on a default branch, with the likely commits."""

    mended: BranchTest
    """The result on the default branch where it was fixed."""
    failing: list[BranchTest]
    candidates: list[FixCandidate]

    @property
    def had_another_error(self) -> bool:
        """Whether the fixed failure's signature differs from that on every failing branch."""
        return bool(self.mended.signature) and all(row.signature != self.mended.signature for row in self.failing)

    @property
    def candidate_to_backport(self) -> FixCandidate | None:
        """The likeliest candidate, unless every failing branch has it, or a backport of it."""
        if not self.candidates:
            return None
        likeliest = self.candidates[0]
        covered = {(item.repository_id, item.branch) for item in likeliest.backports if item.state != "closed"}
        covered |= {(summary.repository_id, summary.branch) for summary in likeliest.held_by}
        failing = {(row.summary.repository_id, row.summary.branch) for row in self.failing}
        return likeliest if failing - covered else None


class BranchComparison:
    """The stored test results on the trunk branches of a repository, its upstream and its forks."""

    def __init__(self, repository: Repository, visible: QuerySet[Repository], gpu: str = "") -> None:
        self.family = related_repositories(repository, visible)
        stored = group_by(
            BranchSummary.objects.filter(repository__in=self.family), lambda summary: summary.repository_id
        )
        self.branches: list[BranchSummary] = []
        """Of each repository the default branch, and then the newest release first."""
        for member in self.family:
            summaries = sorted(
                stored.get(member.pk, ()), key=lambda summary: version_order(summary.branch), reverse=True
            )
            for summary in summaries:
                summary.repository = member
            self.branches += sorted(summaries, key=lambda summary: summary.branch != member.default_branch)
        self.rows = BranchTest.objects.filter(summary__in=self.branches)
        if gpu:
            self.rows = self.rows.filter(gpu=gpu)
        self.failing = self.rows.filter(standing=Standing.FAILING)

    def failing_counts(self) -> dict[int, int]:
        """Return the number of failing tests by `BranchSummary` id."""
        return dict(self.failing.values_list("summary_id").annotate(Count("test", distinct=True)))

    def failing_tests(self) -> QuerySet[BranchTest, Any]:
        """Return the ids of the failing tests, those that fail on the most branches first."""
        counted = self.failing.values("test").annotate(branches=Count("summary", distinct=True))
        return counted.order_by("-branches", "test").values_list("test", flat=True)

    def results(self, tests: Collection[str]) -> dict[str, list[BranchTest]]:
        """Return each test's results on every branch and GPU family."""
        summaries = {summary.pk: summary for summary in self.branches}
        rows = list(self.rows.filter(test__in=tests).order_by("gpu"))
        for row in rows:
            row.summary = summaries[row.summary_id]
        return group_by(rows, lambda row: row.test)

    def fixed_tests(self) -> list[str]:
        """Return the tests that fail on a branch, and were fixed on a default branch that it takes commits from."""
        tests = set(self.rows.filter(candidate_count__gt=0).values_list("test", flat=True))
        return sorted(test for test, rows in self.results(tests).items() if self._pairs(rows))

    def fixes(self, tests: Collection[str]) -> list[Fix]:
        """Return the fixes of these tests, with their candidate commits and any backports of those."""
        pairs = [pair for _, rows in sorted(self.results(tests).items()) for pair in self._pairs(rows)]
        shas = {sha for fixed, _ in pairs for sha, _ in fixed.candidates}
        stored = Commit.objects.filter(repository__in=self.family, sha__in=shas).defer("files")
        commits = {(commit.repository_id, commit.sha): commit for commit in stored}
        trunk_commits = TrunkCommit.objects.filter(commit__in=commits.values())
        on_branches = set(trunk_commits.values_list("repository_id", "branch", "commit__sha"))
        numbers = {commit.pull for commit in commits.values() if commit.pull}
        picked = Q(source_sha__in=shas) | Q(source_pull__in=numbers)
        backports = list(Backport.objects.filter(picked, repository__in=self.family).select_related("repository"))
        fixes = []
        for fixed, failing in pairs:
            source = fixed.summary.repository
            targets = list(dict.fromkeys(row.summary for row in failing))
            candidates = []
            for sha, why in fixed.candidates:
                commit = commits.get((source.pk, sha))
                if commit:
                    held_by = [
                        target for target in targets if (target.repository_id, target.branch, sha) in on_branches
                    ]
                    copies = [backport for backport in backports if _is_backport_of(backport, source, commit, targets)]
                    candidates.append(FixCandidate(commit, why, held_by, copies))
            fixes.append(Fix(fixed, failing, candidates))
        return fixes

    def _pairs(self, rows: Sequence[BranchTest]) -> list[tuple[BranchTest, list[BranchTest]]]:
        """Group one test's failing results by the fixed result that applies to them, dropping those with none."""
        failing = (row for row in rows if row.standing == Standing.FAILING)
        by_fix = group_by(failing, lambda row: _fixed_for(row, rows))
        return [(fixed, failing_rows) for fixed, failing_rows in by_fix.items() if fixed]


def _fixed_for(failing: BranchTest, rows: Sequence[BranchTest]) -> BranchTest | None:
    """Return the result on a default branch whose fix the failing branch could take, if any.

    A pass is preferred to a skip, and the repository's own default branch to its upstream's.
    """
    repository = failing.summary.repository
    fixed = []
    for names in ({repository.slug}, {upstream_name(repository).lower()}):
        on_default = [row for row in rows if _is_default_of(row.summary, names)]
        comparable = [row for row in on_default if row.gpu == failing.gpu] or on_default
        if all(row.standing != Standing.FAILING for row in comparable):
            fixed += [row for row in comparable if row.candidate_count]
    return min(fixed, key=lambda row: row.standing != Standing.PASSING, default=None)


def _is_default_of(summary: BranchSummary, names: Collection[str]) -> bool:
    """Return whether this is the default branch of a repository with one of these lower-case names."""
    repository = summary.repository
    is_named = repository.slug in names or repository.full_name.lower() in names
    return is_named and summary.branch == repository.default_branch


def _is_backport_of(backport: Backport, source: Repository, commit: Commit, targets: Iterable[BranchSummary]) -> bool:
    """Return whether the backport brings this commit of `source` to one of the `targets`."""
    if (backport.repository_id, backport.branch) not in ((item.repository_id, item.branch) for item in targets):
        return False
    from_source = (backport.source_repository or backport.repository.slug) in (source.slug, source.full_name.lower())
    return backport.source_sha == commit.sha or (
        from_source and bool(commit.pull) and backport.source_pull == commit.pull
    )
