"""The `backports` and `branch-tests` routes."""

from django.http import HttpRequest
from ninja import Query, Router, Schema

from hud.core.analysis.grouping import group_by
from hud.releases.analysis.test_status import Standing
from hud.releases.models import Backport, BranchTest
from hud.releases.queries.backports import BackportStatus, with_ci_state
from hud.releases.queries.branch_tests import BranchComparison, Fix
from hud.triage.queries.commits import CommitState
from hud.ui.api.base import Page, Paging, get_repository_or_404, repositories_visible_with
from ingest.records.comments import BackportState

router = Router(tags=["releases"])


class BackportItem(Schema):
    """One change's backport to one branch."""

    repository: str
    branch: str
    pr: int | None
    state: BackportState
    ci: CommitState | None
    sha: str | None
    reverted_by: str | None
    title: str
    source_repository: str
    source_pr: int | None
    source_sha: str | None


class BackportFilter(Paging):
    """Filters for the list of backports."""

    branch: str | None = None
    state: BackportState | None = None


class BranchResult(Schema):
    """A test's newest result on one branch and GPU family."""

    repository: str
    branch: str
    gpu: str | None
    state: Standing
    job: int


class CandidateItem(Schema):
    """A commit that may have fixed a test, and why."""

    sha: str
    title: str
    why: str


class FixItem(BranchResult):
    """A result on a default branch where the test no longer fails, with the commits that may have fixed it."""

    last_failed_job: int | None
    candidates: list[CandidateItem]


class BranchTestItem(Schema):
    """A failing test, with its results on each branch and its possible fixes."""

    test: str
    results: list[BranchResult]
    fixes: list[FixItem]


class BranchTestFilter(Paging):
    """Filters for the list of failing tests."""

    gpu: str = ""


def backport_item(status: BackportStatus) -> dict[str, object]:
    """Return the fields of a `BackportItem`."""
    backport = status.backport
    return {
        "branch": backport.branch,
        "state": backport.state,
        "title": backport.title,
        "sha": backport.sha or None,
        "reverted_by": backport.reverted_by or None,
        "source_sha": backport.source_sha or None,
        "repository": backport.repository.full_name,
        "pr": backport.pull,
        "ci": status.ci,
        "source_repository": backport.source_repository or backport.repository.full_name,
        "source_pr": backport.source_pull,
    }


@router.get("/{owner}/{repo}/backports", response=Page[BackportItem], operation_id="hud_api_branches_list_backports")
def list_backports(request: HttpRequest, owner: str, repo: str, query: Query[BackportFilter]) -> object:
    """List the backports, one for each change and branch, the latest first."""
    filters = query.model_dump(include={"branch", "state"}, exclude_none=True)
    backports = Backport.objects.filter(repository=get_repository_or_404(request, owner, repo), **filters)
    page = list(backports.select_related("repository").order_by("-at", "id")[query.offset : query.offset + query.limit])
    statuses = {status.backport: status for status in with_ci_state(page)}
    return {"items": [backport_item(statuses[backport]) for backport in page], "count": backports.count()}


@router.get(
    "/{owner}/{repo}/branch-tests", response=Page[BranchTestItem], operation_id="hud_api_branches_list_branch_tests"
)
def list_branch_tests(request: HttpRequest, owner: str, repo: str, query: Query[BranchTestFilter]) -> object:
    """List the tests that fail on a trunk branch here, upstream or in a fork, with commits that may fix them."""
    repository = get_repository_or_404(request, owner, repo)
    comparison = BranchComparison(repository, repositories_visible_with(request, repository), query.gpu.lower())
    tests = list(comparison.failing_tests()[query.offset : query.offset + query.limit])
    results = comparison.results(tests)
    fixes = group_by(comparison.fixes(tests), lambda fix: fix.mended.test)
    items = [
        {
            "test": test,
            "results": [_result_item(row) for row in results.get(test, ())],
            "fixes": [_fix_item(fix) for fix in fixes.get(test, ())],
        }
        for test in tests
    ]
    return {"items": items, "count": comparison.failing_tests().count()}


def _result_item(row: BranchTest) -> dict[str, object]:
    return {
        "repository": row.summary.repository.full_name,
        "branch": row.summary.branch,
        "gpu": row.gpu or None,
        "state": row.standing,
        "job": row.job_id,
    }


def _fix_item(fix: Fix) -> dict[str, object]:
    candidates = [{"sha": item.commit.sha, "title": item.commit.title, "why": item.why} for item in fix.candidates]
    return {**_result_item(fix.mended), "last_failed_job": fix.mended.last_failed_job_id, "candidates": candidates}
