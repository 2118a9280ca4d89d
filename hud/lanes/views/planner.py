"""The shard planner."""

from django import forms
from django.http import Http404, HttpRequest, HttpResponse

from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.lanes.charts.shards import backtest_figure, cost_figure, wall_time_figure
from hud.lanes.queries.planner import (
    MAX_MINUTES,
    MAX_RUNNERS,
    MAX_SHARDS,
    CheckedRun,
    PlannerOptions,
    Prediction,
    costliest_lane,
    plan_shards,
    plannable_lanes,
)
from hud.lanes.views.lanes import lane_from_request
from hud.ui.views.base import render_page, repository_page
from hud.ui.views.csv_files import rows_as_csv


class PlannerForm(forms.Form):
    runners = forms.IntegerField(label="Runners", required=False, min_value=0, max_value=MAX_RUNNERS)
    setup_minutes = forms.FloatField(label="Set-up", required=False, min_value=0, max_value=MAX_MINUTES)
    target_minutes = forms.FloatField(label="Finish within", required=False, min_value=1, max_value=MAX_MINUTES)
    shards = forms.IntegerField(label="Shards", required=False, min_value=1, max_value=MAX_SHARDS)

    def wishes(self) -> PlannerOptions:
        """A field with an error is left out."""
        self.full_clean()
        return PlannerOptions(**self.cleaned_data)


@repository_page
def planner_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    lane = lane_from_request(request, repository) if request.GET.get("id") else costliest_lane(repository)
    form = PlannerForm(request.GET)
    wishes = form.wishes()
    advice = plan_shards(repository, lane, wishes, conventions()) if lane else None
    return render_page(
        request,
        repository,
        "lanes/planner.html",
        lane=lane,
        lanes=plannable_lanes(repository),
        form=form,
        wishes=wishes,
        advice=advice,
        misses_target=advice and wishes.target_minutes and advice.best.wall_seconds > 60 * wishes.target_minutes,
        wall_chart=advice and wall_time_figure(advice),
        cost_chart=advice and cost_figure(advice),
        checks_chart=advice and backtest_figure(advice.checks),
    )


@repository_page
def planner_csv(request: HttpRequest, repository: Repository, name: str) -> HttpResponse:
    if name not in ("plans", "checks"):
        raise Http404("The tables are plans and checks.")
    lane = lane_from_request(request, repository)
    form = PlannerForm(request.GET)
    if not form.is_valid():
        return HttpResponse(form.errors.as_text(), content_type="text/plain; charset=utf-8", status=400)
    advice = plan_shards(repository, lane, form.wishes(), conventions())
    kind = Prediction if name == "plans" else CheckedRun
    return rows_as_csv(f"lane-{lane.pk}-{name}", kind, getattr(advice, name, ()))
