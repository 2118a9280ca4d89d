"""The table of backports, by change and branch."""

from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse

from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.releases.models import Backport
from hud.releases.queries.backports import with_ci_state
from hud.releases.queries.branches import bot_accounts, version_order
from hud.releases.views.sources import backport_sources
from hud.ui.views.base import render_page, repository_page
from hud.ui.views.tables import build_table
from ingest.records.comments import BackportState

CHANGES_PER_PAGE = 20


@repository_page
def backports_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """The filters choose changes, each of which is shown with all its backports."""
    every = Backport.objects.filter(repository=repository)
    state, branch, phrase = (request.GET.get(name, "").strip() for name in ("state", "onto", "text"))
    chosen = every.filter(**{name: value for name, value in (("state", state), ("branch", branch)) if value})
    if phrase:
        number = phrase.removeprefix("#")
        by_number = Q(source_pull=number) | Q(pull=number) if number.isdecimal() and len(number) < 10 else Q()
        chosen = chosen.filter(Q(title__icontains=phrase) | by_number)
    newest = chosen.values("source").annotate(latest=Max("at")).order_by("-latest", "source")
    changes = build_table(request, newest.values_list("source", flat=True), {}, size=CHANGES_PER_PAGE)
    shown = list(every.filter(source__in=list(changes.page)).select_related("repository"))
    statuses = group_by(with_ci_state(shown), lambda status: status.backport.source)
    columns = sorted({item.branch for item in shown}, key=version_order)
    sources = backport_sources(request, repository, shown)
    rows = []
    for key in (key for key in changes.page if key in statuses):
        cells = {status.backport.branch: status for status in statuses[key]}
        latest = max(status.backport.at for status in statuses[key])
        rows.append((sources[key], [(name, cells.get(name)) for name in columns], latest))
    return render_page(
        request,
        repository,
        "releases/backports.html",
        counts=dict(every.values_list("state").annotate(Count("id"))),
        changes=changes,
        columns=columns,
        rows=rows,
        chosen={"state": state, "onto": branch, "text": phrase},
        states=[item.value for item in BackportState],
        targets=sorted(every.values_list("branch", flat=True).distinct(), key=version_order),
        accounts=bot_accounts(repository),
    )
