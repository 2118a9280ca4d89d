"""The fleet's tables as CSV. Each takes the query string of its page."""

from itertools import chain

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest

from hud.core.models import Repository
from hud.fleet.analysis.comparison import Difference
from hud.fleet.queries.comparisons import compare_sides
from hud.fleet.queries.history import ConfigRow, DayRow, HourRow, Version, pool_or_host_history, pool_or_host_timeline
from hud.fleet.queries.host_activity import HostRow, host_rows
from hud.fleet.queries.host_timelines import Stint
from hud.fleet.queries.one_sided_tests import OneSidedTest, one_sided_tests_by_file
from hud.fleet.queries.pools import PoolRow, pools_overview
from hud.fleet.views.compare import sides_from_request
from hud.fleet.views.pools import COLUMNS, HOST_COLUMNS
from hud.triage.queries.hosts import host_summaries
from hud.ui.views.base import FILTERS, repository_page, selection_from_request
from hud.ui.views.csv_files import rows_as_csv
from hud.ui.views.tables import sort_rows

HISTORY_TABLES = {"days": DayRow, "configs": ConfigRow, "hours": HourRow, "versions": Version}
MAX_JOBS = 2000


@repository_page
def pools_csv(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Download the table of pools."""
    _, selection = selection_from_request(request, repository, *FILTERS)
    return rows_as_csv("pools", PoolRow, sort_rows(request, pools_overview(selection).pools, COLUMNS))


@repository_page
def hosts_csv(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Download the table of hosts."""
    _, selection = selection_from_request(request, repository, *FILTERS)
    rows = host_rows(selection, host_summaries(selection))
    return rows_as_csv("hosts", HostRow, sort_rows(request, rows, HOST_COLUMNS))


@repository_page
def history_csv(request: HttpRequest, repository: Repository, subject: str) -> HttpResponse:
    """Download one pool's or host's days, configs, hours, versions or timeline, as `?table=` says."""
    name = request.GET.get("name", "").strip()
    table = request.GET.get("table", "days")
    _, selection = selection_from_request(request, repository, *FILTERS)
    if not name:
        raise Http404(f"Name the {subject} with ?name=.")
    if table == "timeline":
        return rows_as_csv(f"{subject}-timeline", Stint, pool_or_host_timeline(selection, subject, name, MAX_JOBS))
    if table not in HISTORY_TABLES:
        return _bad_request(f"table must be one of {', '.join(HISTORY_TABLES)} and timeline.")
    history = pool_or_host_history(selection, subject, name)
    return rows_as_csv(f"{subject}-{table}", HISTORY_TABLES[table], getattr(history, table))


@repository_page
def comparison_csv(request: HttpRequest, repository: Repository, tests: bool = False) -> HttpResponse:
    """Download a comparison's differences or, with `tests`, the tests that ran on one side only."""
    try:
        comparison = compare_sides(sides_from_request(request, repository))
    except ValueError as error:
        return _bad_request(str(error))
    if tests:
        by_file = one_sided_tests_by_file(comparison.coverage.files)
        return rows_as_csv("one-sided-tests", OneSidedTest, chain.from_iterable(by_file))
    return rows_as_csv("comparison", Difference, [*comparison.differences, *comparison.by_workflow])


def _bad_request(text: str) -> HttpResponse:
    return HttpResponseBadRequest(text, content_type="text/plain; charset=utf-8")
