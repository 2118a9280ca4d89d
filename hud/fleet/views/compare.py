"""The comparison page: two periods, pools or branches, a pull request against trunk, or around a change."""

from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse

from hud.ci.models import Lane
from hud.ci.queries.filters import filter_choices
from hud.ci.queries.selections import Selection
from hud.core.analysis.formatting import count_text
from hud.core.analysis.grouping import group_by
from hud.core.links import url_by_id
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
    """An estimate, formatted for the table."""

    value: str
    interval: str
    runs: int

    @property
    def details(self) -> str:
        """Its interval, if it has one, and its number of runs."""
        return ", ".join(filter(None, (self.interval, count_text(self.runs, "run"))))


@dataclass(frozen=True)
class ComparisonRow:
    """One measure's row in the table. `decides` is true if it counts towards the overall outcome."""

    title: str
    decides: bool
    a: ComparisonCell | None
    b: ComparisonCell | None
    change: ComparisonCell | None
    share: str
    outcome: tuple[str, str, str]
    """A CSS class, a glyph and a label."""

    @property
    def sides(self) -> tuple[ComparisonCell | None, ComparisonCell | None]:
        """The cells of side A and side B."""
        return self.a, self.b


def sides_from_request(request: HttpRequest, repository: Repository) -> ComparisonSides:
    """Read the two sides from the query string, or raise a ValueError that names the invalid parameter."""
    return parse_sides(repository, request.GET.dict(), tuple(filter(None, request.GET.getlist("workflow"))))


@repository_page
def compare_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Compare the two sides in the query string, or show the form again with its error."""
    choices = _form_choices(repository)
    try:
        sides = sides_from_request(request, repository)
    except ValueError as error:
        form = _form_values(request, None)
        response = render_page(request, repository, "fleet/compare.html", error=str(error), form=form, **choices)
        response.status_code = 400
        return response
    comparison = compare_sides(sides)
    files_by_side = group_by(comparison.coverage.files, lambda file: file.side)
    files = [file for side_files in files_by_side.values() for file in side_files[:FILES_SHOWN]]
    by_workflow = group_by(comparison.by_workflow, lambda difference: difference.workflow)
    return render_page(
        request,
        repository,
        "fleet/compare.html",
        comparison=comparison,
        names=sides.names,
        described=list(zip(sides.names, (sides.a, sides.b), comparison.runs, strict=True)),
        rows=list(map(_comparison_row, comparison.differences)),
        by_workflow={name: list(map(_comparison_row, differences)) for name, differences in by_workflow.items()},
        files=list(zip(files, one_sided_tests_by_file(files, TESTS_PER_FILE), strict=True)),
        more_files=len(comparison.coverage.files) - len(files),
        changes=_other_changes(repository, sides, {run.workflow for runs in comparison.runs for run in runs}),
        charts=comparison_charts(comparison, url_by_id(repository, "run")),
        form=_form_values(request, sides),
        query=urlencode([(name, value) for name, values in request.GET.lists() for value in values if value]),
        min_runs=MIN_RUNS,
        **choices,
    )


def _form_choices(repository: Repository) -> dict[str, object]:
    """Return the filter values, pools and workflows that the form offers."""
    pools = PoolDay.objects.filter(repository=repository).order_by("pool").values_list("pool", flat=True)
    workflows = Lane.objects.filter(repository=repository).values_list("workflow", flat=True)
    return {"choices": filter_choices(repository), "pools": pools.distinct(), "workflows": sorted(set(workflows))}


def _other_changes(repository: Repository, sides: ComparisonSides, workflows: set[str]) -> list[FleetChange]:
    """Return the other fleet changes to these workflows in the compared time, which may be the real cause."""
    since = min(sides.a.since, sides.b.since)
    until = max(sides.a.until, sides.b.until)
    both = Selection(repository, since, min(until, Selection.latest(repository).until))
    compared = sides.change and (sides.change.id, sides.change.is_image)
    return [
        change
        for change in fleet_changes(both)
        if (change.id, change.is_image) != compared and workflows.intersection(change.workflows)
    ]


def _comparison_row(difference: Difference) -> ComparisonRow:
    """Format one measure's difference for the table."""

    def cell(estimate: Estimate | None, is_change: bool = False) -> ComparisonCell | None:
        if not estimate:
            return None
        text = partial(change_text if is_change else value_text, difference.measure)
        low = estimate.low
        high = estimate.high
        interval = "" if low is None or high is None else f"{text(low)} to {text(high)}".replace(" points to", " to")
        return ComparisonCell(text(estimate.value), interval, estimate.runs)

    is_relative = difference.relative_change is not None and not difference.measure.endswith("rate")
    share = f"{difference.relative_change:+.0%}".replace("-", "\N{MINUS SIGN}") if is_relative else ""
    return ComparisonRow(
        title=measure_title(difference.measure),
        decides=difference.measure in DECIDING_MEASURES,
        a=cell(difference.a),
        b=cell(difference.b),
        change=cell(difference.change, is_change=True),
        share=share,
        outcome=OUTCOMES[difference.outcome],
    )


def _form_values(request: HttpRequest, sides: ComparisonSides | None) -> dict[str, object]:
    """Return the form's values as they were typed.

    A fleet change is spelled out as two periods, so that the reader can go on from it.
    """
    if sides and sides.change:
        spelled = {"a": _side_form_values(sides.a), "b": _side_form_values(sides.b)}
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


def _side_form_values(side: Selection) -> dict[str, str]:
    return {
        "since": f"{side.since:%Y-%m-%d %H:%M:%S}",
        "until": f"{side.until:%Y-%m-%d %H:%M:%S}",
        "branch": side.branch,
    }
