"""The shard planner's page and CSV files."""

from django.http import Http404, HttpRequest, HttpResponse

from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.lanes.charts.shards import backtest_figure, cost_figure, wall_time_figure
from hud.lanes.forms import PlannerForm
from hud.lanes.queries.planner import CheckedRun, Prediction, costliest_lane, plan_shards, plannable_lanes
from hud.lanes.views.lanes import lane_from_request
from hud.ui.views.base import render_page, repository_page
from hud.ui.views.csv_files import rows_as_csv


@repository_page
def planner_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show the best shard count for the lane in `?id=`, or for the costliest lane."""
    lane = lane_from_request(request, repository) if request.GET.get("id") else costliest_lane(repository)
    form = PlannerForm(request.GET)
    options = form.options()
    advice = plan_shards(repository, lane, options, conventions()) if lane else None
    return render_page(
        request,
        repository,
        "lanes/planner.html",
        lane=lane,
        lanes=plannable_lanes(repository),
        form=form,
        options=options,
        advice=advice,
        misses_target=advice and options.target_minutes and advice.best.wall_seconds > 60 * options.target_minutes,
        wall_chart=advice and wall_time_figure(advice),
        cost_chart=advice and cost_figure(advice),
        checks_chart=advice and backtest_figure(advice.checks),
    )


@repository_page
def planner_csv(request: HttpRequest, repository: Repository, name: str) -> HttpResponse:
    """Download a lane's predictions (`plans`) or its backtest (`checks`)."""
    if name not in ("plans", "checks"):
        raise Http404("The tables are plans and checks.")
    lane = lane_from_request(request, repository)
    form = PlannerForm(request.GET)
    if not form.is_valid():
        return HttpResponse(form.errors.as_text(), content_type="text/plain; charset=utf-8", status=400)
    advice = plan_shards(repository, lane, form.options(), conventions())
    row_type = Prediction if name == "plans" else CheckedRun
    return rows_as_csv(f"lane-{lane.pk}-{name}", row_type, getattr(advice, name, ()))
