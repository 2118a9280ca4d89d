"""Compare: two periods, pools or branches, a pull request against trunk, or before and after a change."""

from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse

from hud.ci.models import Lane
from hud.ci.queries.filters import filter_choices
from hud.ci.queries.selections import Selection
from hud.ci.queries.windows import Window, make_window
from hud.core.analysis.grouping import group_by
from hud.core.links import page_url
from hud.core.models import Repository
from hud.fleet.analysis.comparison import DECIDING_MEASURES, Difference, Outcome
from hud.fleet.analysis.comparison_text import change_text, measure_title, value_text
from hud.fleet.analysis.confidence_intervals import MIN_RUNS, Estimate
from hud.fleet.charts.comparisons import comparison_charts
from hud.fleet.models import PoolDay
from hud.fleet.queries.comparison_sides import ComparisonSides, parse_sides
from hud.fleet.queries.comparisons import compare_sides
from hud.fleet.queries.one_sided_tests import one_sided_tests_by_file
from hud.lanes.queries.changes import FleetChange, fleet_changes
from hud.ui.views.base import render_page, repository_page

FIELDS = ("since", "until", "pool", "branch", "pr")
FILES_SHOWN = 25
TESTS_PER_FILE = 3
OUTCOMES = {
    Outcome.BETTER: ("passed", "↓", "better"),
    Outcome.WORSE: ("failed", "↑", "worse"),
    Outcome.SLIGHT: ("", "≈", "within 5%"),
    Outcome.UNCLEAR: ("", "≈", "no clear difference"),
    Outcome.TOO_FEW: ("", "◇", "too few runs"),
}


@dataclass(frozen=True)
class ComparisonCell:
    value: str
    interval: str
    runs: int


@dataclass(frozen=True)
class ComparisonRow:
    title: str
    decides: bool
    a: ComparisonCell | None
    b: ComparisonCell | None
    change: ComparisonCell | None
    share: str
    outcome: tuple[str, str, str]
    """A class, a glyph and words."""


def sides_from_request(request: HttpRequest, repository: Repository) -> ComparisonSides:
    return parse_sides(repository, request.GET.dict(), tuple(filter(None, request.GET.getlist("workflow"))))


@repository_page
def compare_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    choices = {
        "choices": filter_choices(repository),
        "pools": PoolDay.objects.filter(repository=repository)
        .order_by("pool")
        .values_list("pool", flat=True)
        .distinct(),
        "workflows": sorted(set(Lane.objects.filter(repository=repository).values_list("workflow", flat=True))),
    }
    try:
        sides = sides_from_request(request, repository)
    except ValueError as error:
        form = _form(request, None)
        response = render_page(request, repository, "fleet/compare.html", error=str(error), form=form, **choices)
        response.status_code = 400
        return response
    found = compare_sides(sides)
    files = [
        file for own in group_by(found.coverage.files, lambda file: file.side).values() for file in own[:FILES_SHOWN]
    ]
    return render_page(
        request,
        repository,
        "fleet/compare.html",
        found=found,
        names=sides.names,
        described=list(zip(sides.names, (sides.a, sides.b), found.runs, strict=True)),
        rows=list(map(_row, found.differences)),
        by_workflow={
            name: list(map(_row, own)) for name, own in group_by(found.by_workflow, lambda item: item.workflow).items()
        },
        files=list(zip(files, one_sided_tests_by_file(files, TESTS_PER_FILE), strict=True)),
        more_files=len(found.coverage.files) - len(files),
        changes=_other_changes(repository, sides, {run.workflow for runs in found.runs for run in runs}),
        charts=comparison_charts(found, partial(page_url, repository, "run")),
        form=_form(request, sides),
        query=urlencode([(name, value) for name, values in request.GET.lists() for value in values if value]),
        fewest_runs=MIN_RUNS,
        **choices,
    )


def _other_changes(repository: Repository, sides: ComparisonSides, workflows: set[str]) -> list[FleetChange]:
    """Whatever else changed in those workflows may be the real cause of a difference."""
    since = min(sides.a.since, sides.b.since)
    until = max(sides.a.until, sides.b.until)
    window = Window(since, min(until, make_window(repository).until))
    own = sides.change and (sides.change.id, sides.change.is_image)
    return [
        item
        for item in fleet_changes(repository, window)
        if (item.id, item.is_image) != own and workflows.intersection(item.workflows)
    ]


def _row(item: Difference) -> ComparisonRow:
    def cell(estimate: Estimate | None, is_change: bool = False) -> ComparisonCell | None:
        if not estimate:
            return None
        text = partial(change_text if is_change else value_text, item.measure)
        low = estimate.low
        high = estimate.high
        interval = "" if low is None or high is None else f"{text(low)} to {text(high)}".replace(" points to", " to")
        return ComparisonCell(text(estimate.value), interval, estimate.runs)

    is_relative = item.relative_change is not None and not item.measure.endswith("rate")
    share = f"{item.relative_change:+.0%}".replace("-", "\N{MINUS SIGN}") if is_relative else ""
    cells = cell(item.a), cell(item.b), cell(item.change, is_change=True)
    return ComparisonRow(
        measure_title(item.measure), item.measure in DECIDING_MEASURES, *cells, share, OUTCOMES[item.outcome]
    )


def _form(request: HttpRequest, sides: ComparisonSides | None) -> dict[str, object]:
    """As it was typed. A change is spelled out, so that the reader can go on from it."""
    if sides and sides.change:
        spelled = {"a": _spelled(sides.a), "b": _spelled(sides.b)}
        return {"sides": spelled, "gpu": sides.a.gpu, "config": "", "workflows": sides.a.workflows}
    given = request.GET
    typed = {side: {name: given.get(f"{side}_{name}", "") for name in FIELDS} for side in "ab"}
    for side, fields in typed.items():
        fields["branch"] = given.get(f"{side}_branch", given.get("branch", ""))
    shared = {
        "gpu": given.get("gpu", "").lower(),
        "config": given.get("config", ""),
        "workflows": given.getlist("workflow"),
    }
    return {"sides": typed, **shared}


def _spelled(side: Selection) -> dict[str, str]:
    return {
        "since": f"{side.since:%Y-%m-%d %H:%M:%S}",
        "until": f"{side.until:%Y-%m-%d %H:%M:%S}",
        "branch": side.branch,
    }
