"""The page of branches: the state of each, the tests that fail on any, and what to cherry-pick."""

from django.db.models import Count
from django.http import HttpRequest, HttpResponse

from hud.accounts.queries import visible_repositories
from hud.ci.models import PullRequest
from hud.core.analysis.grouping import group_by
from hud.core.analysis.headlines import FAILED
from hud.core.models import Repository
from hud.releases.models import BranchSummary, BranchTest
from hud.releases.queries.branch_tests import BranchComparison
from hud.releases.queries.branches import upstream_name
from hud.ui.views.base import filter_bar, render_page, repository_page
from hud.ui.views.tables import build_table

FIXES_PER_PAGE = 10


@repository_page
def branches_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show the trunk branches of the repository, its upstream and its forks, with failing tests and fixes."""
    bar = filter_bar(request, repository, "gpu")
    comparison = BranchComparison(repository, visible_repositories(request.user), bar.selection.gpu)
    branches = comparison.branches
    failing_counts = comparison.failing_counts()
    open_pulls = _open_pull_counts(comparison)
    tests = build_table(request, comparison.failing_tests(), {})
    results = comparison.results(list(tests.page))
    fixed_tests = build_table(request, comparison.fixed_tests(), {}, prefix="fix_", size=FIXES_PER_PAGE)
    upstream = upstream_name(repository)
    hidden_tests = 0
    if bar.selection.gpu:
        on_every_gpu = BranchComparison(repository, visible_repositories(request.user), "")
        hidden_tests = on_every_gpu.failing_tests().count() - tests.count
    return render_page(
        request,
        repository,
        "releases/branches.html",
        bar=bar,
        branches=[
            (summary, failing_counts.get(summary.pk, 0), open_pulls.get((summary.repository_id, summary.branch), 0))
            for summary in branches
        ],
        marks=[FAILED] if tests.count else [mark for summary in branches for mark in summary.marks],
        red_branches=sum(summary.red_lanes > 0 for summary in branches),
        excused_lanes=sum(summary.excused_lanes for summary in branches),
        hidden_tests=hidden_tests,
        failing_branches=len(failing_counts),
        has_relatives=len(comparison.family) > 1,
        absent_upstream=upstream if comparison.family[0] == repository else "",
        tests=tests,
        matrix=[_matrix_row(repository, branches, results[test]) for test in tests.page if test in results],
        fixed_tests=fixed_tests,
        fixes=comparison.fixes(list(fixed_tests.page)),
    )


def _open_pull_counts(comparison: BranchComparison) -> dict[tuple[int, str], int]:
    """Return the number of open pull requests by repository id and base branch."""
    names = {summary.branch for summary in comparison.branches}
    pulls = PullRequest.objects.filter(repository__in=comparison.family, base_branch__in=names, state="open")
    rows = pulls.values_list("repository_id", "base_branch").annotate(Count("id"))
    return {(repository_id, branch): count for repository_id, branch, count in rows}


def _matrix_row(
    repository: Repository, branches: list[BranchSummary], rows: list[BranchTest]
) -> tuple[str, Repository, list[tuple[BranchSummary, list[BranchTest]]]]:
    """Return the test's id, the repository whose page of it is linked, and its results on each branch."""
    repositories = [row.summary.repository for row in rows]
    cells = group_by(rows, lambda row: row.summary)
    linked = repository if repository in repositories else repositories[0]
    return rows[0].test, linked, [(branch, cells.get(branch, [])) for branch in branches]
