"""The Track record page: the backtest, people's overrules, and who did what."""

from django.http import HttpRequest, HttpResponseBase

from hud.ci.models import Job
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.triage.analysis.scores import Grade
from hud.triage.models import Activity
from hud.triage.queries.backtest import stored_backtest
from hud.triage.queries.track_record import overruled_jobs, overrules_in
from hud.triage.services.backtest.refreshing import request_backtest
from hud.ui.views.base import filter_bar, render_page, repository_page
from hud.ui.views.tables import build_table

ROWS_PER_PAGE = 15
LISTED_GRADES = {
    Grade.BREAK_EXCUSED: "Real breaks missed",
    Grade.INNOCENT_BLAMED: "Changes wrongly blamed",
    Grade.UNKNOWN: "Unknown, so blocked",
    Grade.RIGHT: "Right",
}


@repository_page
def track_record_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show how often the verdicts were right with no hindsight, and ask for a refresh if that is out of date."""
    bar = filter_bar(request, repository, "days")
    stored = stored_backtest(bar.selection)
    if request_backtest(bar.selection, stored):
        notify_workers_on_commit()
    tables = {
        grade: build_table(request, stored.backtest.graded(grade), {}, prefix=f"{grade}_", size=ROWS_PER_PAGE)
        for grade in LISTED_GRADES
    }
    shown = {case.job for table in tables.values() for case in table.rows}
    names = dict(Job.objects.filter(id__in=shown).values_list("id", "name"))
    activity = Activity.objects.filter(repository=repository).order_by("-at", "-id")
    return render_page(
        request,
        repository,
        "triage/track_record.html",
        bar=bar,
        stored=stored,
        backtest=stored.backtest,
        lists=[
            (grade, LISTED_GRADES[grade], table, [(case, names.get(case.job, "")) for case in table.rows])
            for grade, table in tables.items()
        ],
        overruled=overruled_jobs(bar.selection),
        overrules=build_table(request, overrules_in(bar.selection), {}, prefix="overrule_", size=20),
        activity=build_table(request, activity, {}, size=20),
    )
