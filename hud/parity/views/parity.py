"""The parity page, and its CSV file."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect

from hud.ci.models import Commit
from hud.core.analysis.headlines import FAILED, PASSED, WARNING
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.owners.queries import file_owners
from hud.parity.analysis.csv_rows import HEADER, csv_rows
from hud.parity.analysis.groups import Grouping, filter_gaps, group_gaps
from hud.parity.analysis.tally import Categories
from hud.parity.charts import trend_chart
from hud.parity.models import ParityComparison
from hud.parity.queries.comparisons import (
    FamilyChoice,
    NotComparableError,
    choose_families,
    find_comparison,
    latest_by_family,
    trend,
)
from hud.parity.queries.paired_tests import paired_files
from hud.parity.queries.stale_skips import stale_skips
from hud.ui.views.base import render_page, repository_page
from hud.ui.views.csv_files import csv_response
from hud.ui.views.tables import build_table

GAP_FILTERS = ("status", *Grouping)
GAP_COLUMNS = {"test": "test", "status": "status", "config": "config", "reason": "reason"}
GROUP_COLUMNS = {name: name for name in ("name", "skipped", "missed", "failed")}
SHORT_TABLE = 10


def _choice(request: HttpRequest, repository: Repository) -> FamilyChoice:
    # Other tabs pass their filter on, which may be `all`.
    gpu = request.GET.get("gpu", "")
    return choose_families(repository, "" if gpu == "all" else gpu, request.GET.get("baseline", ""))


@repository_page
def parity_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show what passes on the `baseline` and does not run on the `gpu`, on the latest compared commit or on `sha`."""
    choice = _choice(request, repository)
    try:
        comparison = find_comparison(repository, choice, request.GET.get("sha", "").strip())
    except NotComparableError as error:
        return render_page(request, repository, "parity/page.html", choice=choice, problem=str(error))
    history = trend(comparison)
    total = comparison.total
    return render_page(
        request,
        repository,
        "parity/page.html",
        choice=choice,
        comparison=comparison,
        marks=[FAILED if total.failed else WARNING if total.skipped or total.missed or comparison.left_out else PASSED],
        families=latest_by_family(repository, choice.baseline),
        chart=trend_chart(history) if len(history) > 1 else None,
        **_tables(request, repository, comparison),
    )


def _tables(request: HttpRequest, repository: Repository, comparison: ParityComparison) -> dict[str, object]:
    """Build the tables of stale skips, gains, losses, groups and tests."""
    owners = file_owners(repository)
    by = request.GET.get("by", "")
    grouping = Grouping(by) if by in set(Grouping) else Grouping.REASON
    config = request.GET.get("config", "")
    config = config if config in comparison.counts else ""
    gaps = filter_gaps(comparison.gaps, {"config": config} if config else {}, owners)
    wanted = {name: request.GET[name] for name in GAP_FILTERS if name in request.GET}
    stale = stale_skips(repository, comparison.gpu, gaps)
    gained = [(test, name) for test, name in comparison.gained_tests if config in ("", name)]
    lost = group_gaps((gap for gap in gaps if gap.is_new), Grouping.REASON, owners)
    shown = filter_gaps(gaps, wanted, owners)
    if request.GET.get("new"):
        shown = [gap for gap in shown if gap.is_new]
    table = build_table(request, shown, GAP_COLUMNS, size=25)
    commits = Commit.objects.filter(repository=repository, sha__in={gap.first_sha for gap in table.rows})
    parents = dict(commits.values_list("sha", "parent"))
    return {
        "exact_starts": [gap for gap in table.rows if parents.get(gap.first_sha) == gap.previous_sha],
        "config": config,
        "grouping": grouping,
        "groupings": [item for item in Grouping if owners or item is not Grouping.OWNER],
        "wanted": wanted,
        "statuses": sorted({gap.status for gap in gaps}, reverse=True),
        "stale": build_table(request, stale, {}, prefix="stale_", size=SHORT_TABLE),
        "stale_reasons": {item.reason for item in stale},
        "gained": build_table(request, gained, {}, prefix="gained_", size=SHORT_TABLE),
        "lost": build_table(request, lost, {}, prefix="lost_", size=SHORT_TABLE),
        "groups": build_table(request, group_gaps(gaps, grouping, owners), GROUP_COLUMNS, prefix="group_", size=15),
        "gaps": table,
    }


@repository_page
def parity_csv(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Download every test of the comparison, with its result on both sides. Without one, the page says why."""
    choice = _choice(request, repository)
    sha = request.GET.get("sha", "").strip()
    try:
        comparison = find_comparison(repository, choice, sha)
    except NotComparableError:
        return redirect(page_url(repository, "parity", gpu=choice.gpu, baseline=choice.baseline, sha=sha))
    rows = csv_rows(paired_files(comparison), Categories(conventions().skip_categories), file_owners(repository))
    return csv_response(f"parity-{comparison.sha[:7]}", HEADER, rows)
