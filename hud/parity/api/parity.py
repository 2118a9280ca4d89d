"""The `parity` routes."""

from datetime import date
from typing import Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError

from hud.core.models import Repository
from hud.owners.queries import file_owners
from hud.parity.analysis.groups import Grouping, filter_gaps
from hud.parity.analysis.pairing import Status
from hud.parity.analysis.tally import Gap, summary
from hud.parity.models import ParityComparison
from hud.parity.queries.comparisons import NotComparableError, choose_families, find_comparison, trend
from hud.parity.queries.paired_tests import page_of_tests
from hud.parity.queries.stale_skips import StaleSkip, stale_skips
from hud.ui.api.base import Page, Paging, get_repository_or_404, paginate
from ingest.records.results import join_test_id

router = Router(tags=["parity"])


class ParityFilter(Schema):
    """Which comparison."""

    gpu: str = Field("", description="The candidate. Default: the family that pages open on.")
    baseline: str = Field("", description="Default: `cuda`, if the repository has it.")
    sha: str = Field("", description="Default: the latest commit with complete runs on both.")


class ParityTestFilter(ParityFilter, Paging):
    """Any of these but `file` keeps only the tests that are skipped, missed or failed."""

    file: str | None = None
    gaps: bool = False
    status: Literal["SKIPPED", "MISSED", "FAILED"] | None = None
    config: str | None = None
    reason: str | None = None
    category: str | None = None
    owner: str | None = None


class ParityFigures(Schema):
    """AGREE%, and the counts behind it."""

    baseline_tests: int
    agree_percent: float | None
    skipped: int
    missed: int
    failed: int
    candidate_only: int


class ConfigFigures(ParityFigures):
    """The figures of one config."""

    config: str


class ReasonItem(Schema):
    """How many of the skipped tests give one reason."""

    reason: str
    count: int


class TrendItem(Schema):
    """One day's AGREE% by config."""

    day: date
    sha: str
    agree_percent: dict[str, float | None]


class ParityItem(ParityFigures):
    """One GPU family against a baseline, on one commit."""

    gpu: str
    baseline: str
    sha: str
    day: date
    reasons: list[ReasonItem]
    configs: list[ConfigFigures]
    not_compared: dict[str, str]
    left_out: int
    has_reasons: bool
    stale: list[StaleSkip]
    earlier_day: date | None
    agree_change: float | None
    gained: int
    gained_tests: list[str]
    lost: int
    trend: list[TrendItem]


class ParityTestItem(Schema):
    """One test in one config. The last four fields are set only for a gap."""

    test: str
    config: str
    status: Status
    reason: str
    baseline_status: Status
    baseline_reason: str
    category: str | None = None
    first_sha: str | None = None
    previous_sha: str | None = None
    is_new: bool = False


def _comparison(repository: Repository, query: ParityFilter) -> ParityComparison:
    try:
        return find_comparison(repository, choose_families(repository, query.gpu, query.baseline), query.sha.strip())
    except NotComparableError as error:
        raise HttpError(409, str(error)) from error


@router.get("/{owner}/{repo}/parity", response=ParityItem)
def get_parity(request: HttpRequest, owner: str, repo: str, query: Query[ParityFilter]) -> object:
    """Compare a GPU family with a baseline. It answers 409, with the cause, if no run is complete on both."""
    repository = get_repository_or_404(request, owner, repo)
    comparison = _comparison(repository, query)
    copied = {name: getattr(comparison, name) for name in ParityItem.model_fields if hasattr(ParityComparison, name)}
    days = [
        {
            "day": item.day,
            "sha": item.sha,
            "agree_percent": {name: counts.agree_percent for name, counts in item.counts.items()},
        }
        for item in trend(comparison)
    ]
    stale = stale_skips(repository, comparison.gpu, comparison.gaps)
    return (
        copied
        | summary(comparison.counts, comparison.gaps)
        | {"gained_tests": [test for test, _ in comparison.gained_tests], "stale": stale, "trend": days}
    )


@router.get("/{owner}/{repo}/parity/tests", response=Page[ParityTestItem])
def list_parity_tests(request: HttpRequest, owner: str, repo: str, query: Query[ParityTestFilter]) -> object:
    """List a comparison's tests by file, each with its status and reason on both sides."""
    repository = get_repository_or_404(request, owner, repo)
    comparison = _comparison(repository, query)
    wanted = query.dict(include={"status", "config", *Grouping}, exclude_none=True)
    if query.gaps or wanted.keys() - {"file"}:
        return paginate(filter_gaps(comparison.gaps, wanted, file_owners(repository)), query, _gap_item)
    tests, count = page_of_tests(comparison, query.offset, query.limit, query.file)
    files = {paired.file for paired, _ in tests}
    gaps = {gap.key: gap for gap in comparison.gaps if gap.file in files}
    items = []
    for paired, test in tests:
        gap = gaps.get((paired.file, test.name, test.config))
        item = {
            "test": join_test_id(paired.file, test.name),
            "config": test.config,
            "status": test.candidate,
            "reason": paired.candidate_of(test).reason(test.name),
            "baseline_status": test.baseline,
            "baseline_reason": paired.baseline_of(test).reason(test.name),
        }
        items.append(_gap_item(gap) if gap else item)
    return {"items": items, "count": count}


def _gap_item(gap: Gap) -> dict[str, object]:
    optional = {name: getattr(gap, name) or None for name in ("category", "first_sha", "previous_sha")}
    return gap._asdict() | optional | {"test": gap.test}
