"""The table of backports, by change and branch."""

from django.db.models import Count, Max, Q, QuerySet
from django.http import HttpRequest, HttpResponse

from hud.core.analysis.grouping import group_by
from hud.core.analysis.headlines import FAILED
from hud.core.models import Repository
from hud.releases.models import Backport
from hud.releases.queries.backport_coverage import backport_coverage
from hud.releases.queries.backports import with_ci_state
from hud.releases.queries.branches import bot_accounts
from hud.releases.tags import STATE_BADGES
from hud.releases.views.sources import backport_sources
from hud.ui.views.base import render_page, repository_page
from hud.ui.views.tables import build_table
from ingest.records.comments import BackportState

CHANGES_PER_PAGE = 20
MISSING = "missing"


@repository_page
def backports_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show the table of backports. The filters choose changes, each of which is shown with all its backports."""
    backports = Backport.objects.filter(repository=repository)
    state = request.GET.get("state", "").strip()
    branch = request.GET.get("onto", "").strip()
    phrase = request.GET.get("text", "").strip()
    coverage = backport_coverage(repository)
    missing = coverage.missing(branch)
    matching = _filter_backports(backports, *(("", "") if state == MISSING else (state, branch)), phrase)
    newest = matching.values("source").annotate(latest=Max("at")).order_by("-latest", "source")
    keys = [key for key in newest.values_list("source", flat=True) if state != MISSING or key in missing]
    changes = build_table(request, keys, {}, size=CHANGES_PER_PAGE)
    shown = list(backports.filter(source__in=list(changes.page)).select_related("repository"))
    statuses = group_by(with_ci_state(shown), lambda status: status.backport.source)
    sources = backport_sources(request, repository, shown)
    rows = []
    for key in changes.page:
        if key not in statuses:
            continue
        cells = {status.backport.branch: status for status in statuses[key]}
        latest = max(status.backport.at for status in statuses[key])
        row = [(name, cells.get(name), coverage.originals.get((key, name))) for name in coverage.branches]
        rows.append((sources[key], row, latest))
    counts = dict(backports.values_list("state").annotate(Count("id")))
    live = (status for group in statuses.values() for status in group if status.backport.state != BackportState.CLOSED)
    ci_marks = [status.ci_mark for status in live]
    return render_page(
        request,
        repository,
        "releases/backports.html",
        counts=counts,
        marks=[*(STATE_BADGES[name][0] for name in counts), *ci_marks],
        failing_ci=ci_marks.count(FAILED),
        missing=len(missing),
        changes=changes,
        columns=coverage.branches,
        rows=rows,
        chosen={"state": state, "onto": branch, "text": phrase},
        states=[MISSING, *(item.value for item in BackportState)],
        accounts=bot_accounts(repository),
    )


def _filter_backports(backports: QuerySet[Backport], state: str, branch: str, phrase: str) -> QuerySet[Backport]:
    """Apply the filters that are not empty. `phrase` matches a title, or the number of either pull request."""
    if state:
        backports = backports.filter(state=state)
    if branch:
        backports = backports.filter(branch=branch)
    if phrase:
        matches = Q(title__icontains=phrase)
        number = phrase.removeprefix("#")
        if number.isdecimal() and len(number) < 10:
            matches |= Q(source_pull=number) | Q(pull=number)
        backports = backports.filter(matches)
    return backports
