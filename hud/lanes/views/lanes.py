"""The list of lanes and configs, and one lane's page."""

from django.http import Http404, HttpRequest, HttpResponse

from hud.ci.models import Lane
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.lanes.charts.lanes import configs_figure, pass_rate_figure, tests_figure, times_figure
from hud.lanes.models import LaneChange
from hud.lanes.queries.changes import fleet_changes, lane_changes
from hud.lanes.queries.job_times import job_times
from hud.lanes.queries.job_totals import job_totals
from hud.lanes.queries.runs import ChangeRow, RunOfLane, change_row, runs_of_lane
from hud.lanes.queries.summaries import ConfigSummary, LaneDay, LaneSummary, config_summaries, lane_days, lane_summaries
from hud.lanes.queries.timings import Timing, lane_timings
from hud.ui.views.base import FILTERS, FilterBar, int_parameter, render_page, repository_page, selection_from_request
from hud.ui.views.csv_files import rows_as_csv
from hud.ui.views.tables import build_table, sort_rows

TOTALS = {
    "runs": "runs",
    "passed": "pass_rate",
    "result": "result_seconds",
    "longest": "longest_seconds",
    "tests": "tests",
    "cost": "gpu_hours",
}
LANE_COLUMNS = TOTALS | {"name": "name", "shards": "shards", "trend": "trend", "limit": "limit_share"}
CONFIG_COLUMNS = TOTALS | {"name": "config"}
TIMING_COLUMNS = {"name": "name", "seconds": "seconds", "before": "before_seconds"}
RUN_COLUMNS = {"created": "created_at", "result": "result_seconds", "longest": "longest_seconds", "tests": "tests"}
MAX_RUNS_DRAWN = 400
ROWS = 10


@repository_page
def lanes_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show the totals of every lane and config, with those near their time limit first."""
    bar, selection = selection_from_request(request, repository, *FILTERS)
    jobs = job_totals(selection)
    lanes = lane_summaries(selection, jobs)
    changes = lane_changes(selection, [lane.id for lane in lanes])
    passed = sum(lane.passed_jobs for lane in lanes)
    failed = sum(lane.failed_jobs for lane in lanes)
    timed = [lane for lane in lanes if lane.result_seconds]
    return render_page(
        request,
        repository,
        "lanes/lanes.html",
        bar=bar,
        lanes=build_table(request, lanes, LANE_COLUMNS),
        configs=build_table(request, config_summaries(selection, jobs), CONFIG_COLUMNS, prefix="config_", size=20),
        near=[lane for lane in lanes if lane.near_limit],
        slowest=max(timed, key=lambda lane: lane.result_seconds or 0, default=None),
        pass_rate=passed / (passed + failed) if passed + failed else None,
        skipped=sum(lane.skipped_jobs for lane in lanes),
        has_shards=any(lane.shards for lane in lanes),
        has_tests=any(lane.tests is not None for lane in lanes),
        has_gpus=any(lane.gpu_hours is not None for lane in lanes),
        chart=configs_figure(lane_days(selection, jobs), changes, selection),
    )


@repository_page
def lanes_csv(request: HttpRequest, repository: Repository, name: str) -> HttpResponse:
    """Download the table of lanes, of configs, or of configs by day."""
    _, selection = selection_from_request(request, repository, *FILTERS)
    if name == "lanes":
        return rows_as_csv(name, LaneSummary, sort_rows(request, lane_summaries(selection), LANE_COLUMNS))
    if name == "configs":
        configs = sort_rows(request, config_summaries(selection), CONFIG_COLUMNS, prefix="config_")
        return rows_as_csv(name, ConfigSummary, configs)
    if name == "days":
        return rows_as_csv("config-days", LaneDay, lane_days(selection))
    raise Http404("The tables are lanes, configs and days.")


@repository_page
def lane_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show one lane's metrics, charts, changes, slowest files and tests, and runs."""
    lane, bar, selection = _lane_and_selection(request, repository)
    jobs = job_totals(selection)
    summary = next(iter(lane_summaries(selection, jobs)), None)
    days = lane_days(selection, jobs)
    changes = lane_changes(selection, [lane.pk])
    timings = lane_timings(selection)
    runs = runs_of_lane(selection)
    drawn = list(runs) if summary and summary.runs <= MAX_RUNS_DRAWN else None
    # An assumed limit that is far off would only squash the chart.
    limit = summary.limit_seconds if summary and (summary.near_limit or not summary.limit_assumed) else None
    return render_page(
        request,
        repository,
        "lanes/lane.html",
        bar=bar,
        lane=lane,
        summary=summary,
        times=job_times(selection, lane.pk),
        changes=_changes_by_event(selection, lane)[:ROWS] if changes else (),
        timings=timings,
        slower=build_table(request, timings.slower, TIMING_COLUMNS, prefix="slower_", size=ROWS),
        files=build_table(request, timings.files, TIMING_COLUMNS, prefix="file_", size=ROWS),
        tests=build_table(request, timings.tests, TIMING_COLUMNS, prefix="test_", size=ROWS),
        runs=build_table(request, runs, RUN_COLUMNS, "-created", size=ROWS),
        by_day=drawn is None,
        times_chart=times_figure(drawn, days, changes, selection, limit),
        pass_chart=pass_rate_figure(days, changes, selection),
        tests_chart=tests_figure(drawn, days, changes, selection),
    )


@repository_page
def lane_csv(request: HttpRequest, repository: Repository, name: str) -> HttpResponse:
    """Download one lane's runs, days, changes or timings."""
    lane, _, selection = _lane_and_selection(request, repository)
    file = f"lane-{lane.pk}-{name}"
    if name == "runs":
        return rows_as_csv(file, RunOfLane, sort_rows(request, runs_of_lane(selection), RUN_COLUMNS))
    if name == "days":
        return rows_as_csv(file, LaneDay, lane_days(selection))
    if name == "changes":
        return rows_as_csv(file, ChangeRow, map(change_row, lane_changes(selection, [lane.pk])))
    if name == "timings":
        timings = lane_timings(selection)
        return rows_as_csv(file, Timing, [*timings.files, *timings.tests])
    raise Http404("The tables are runs, days, changes and timings.")


def lane_from_request(request: HttpRequest, repository: Repository) -> Lane:
    """Return the lane that `?id=` names, or raise Http404."""
    lane = Lane.objects.filter(repository=repository, pk=int_parameter(request, "id") or 0).first()
    if lane:
        return lane
    raise Http404("This repository has no such lane.")


def _changes_by_event(selection: Selection, lane: Lane) -> list[tuple[int, list[LaneChange]]]:
    """Return the id of each fleet change that touched the lane, with what changed in the lane, newest first."""
    events = []
    for event in fleet_changes(selection):
        changes = [change for change in event.changes if change.lane == lane]
        if changes:
            events.append((event.id, changes))
    return events


def _lane_and_selection(request: HttpRequest, repository: Repository) -> tuple[Lane, FilterBar, Selection]:
    lane = lane_from_request(request, repository)
    return lane, *selection_from_request(request, repository, *FILTERS, lanes=[lane.pk])
