"""The page of branches: how each stands, the tests that fail on any, and what to cherry-pick."""

from django.db.models import Count
from django.http import HttpRequest, HttpResponse

from hud.accounts.queries import visible_repositories
from hud.ci.models import PullRequest
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.releases.models import BranchSummary, BranchTest
from hud.releases.queries.branch_tests import BranchComparison
from hud.releases.queries.branches import upstream_name
from hud.ui.views.base import filter_bar, render_page, repository_page
from hud.ui.views.tables import build_table

FIXES_PER_PAGE = 10


@repository_page
def branches_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    bar = filter_bar(request, repository, "gpu")
    comparison = BranchComparison(repository, visible_repositories(request.user), bar.filters.gpu)
    branches = comparison.branches
    counts = comparison.failing_counts()
    open_pulls = PullRequest.objects.filter(
        repository__in=comparison.family, base_branch__in={item.branch for item in branches}, state="open"
    )
    waiting = {row[:2]: row[2] for row in open_pulls.values_list("repository_id", "base_branch").annotate(Count("id"))}
    tests = build_table(request, comparison.failing_tests(), {})
    results = comparison.results(list(tests.page))
    mended = build_table(request, comparison.fixed_tests(), {}, prefix="fix_", size=FIXES_PER_PAGE)
    upstream = upstream_name(repository)
    return render_page(
        request,
        repository,
        "releases/branches.html",
        bar=bar,
        branches=[
            (item, counts.get(item.pk, 0), waiting.get((item.repository_id, item.branch), 0)) for item in branches
        ],
        failing_branches=len(counts),
        has_relatives=len(comparison.family) > 1,
        absent_upstream=upstream if comparison.family[0] == repository else "",
        tests=tests,
        matrix=[_matrix_row(repository, branches, results[test]) for test in tests.page if test in results],
        mended=mended,
        fixes=comparison.fixes(list(mended.page)),
    )


def _matrix_row(
    repository: Repository, branches: list[BranchSummary], rows: list[BranchTest]
) -> tuple[str, Repository, list[tuple[BranchSummary, list[BranchTest]]]]:
    """The test, the repository whose page of it is linked, and its results on each branch."""
    homes = [row.summary.repository for row in rows]
    cells = group_by(rows, lambda row: row.summary)
    home = repository if repository in homes else homes[0]
    return rows[0].test, home, [(branch, cells.get(branch, [])) for branch in branches]
