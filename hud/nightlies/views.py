"""Scheduled workflows by night and variant, and the images that jobs built."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from hud.ci.models import Lane
from hud.core.analysis.headlines import FAILED, PASSED, WARNING
from hud.core.links import url_by_id
from hud.core.models import Repository
from hud.nightlies.queries.changes import nightly_breakages
from hud.nightlies.queries.images import image_status, listed_images, untagged_failures
from hud.nightlies.queries.nightlies import NightCell, Nightly, NightResult, nightly_workflows, select_nights
from hud.ui.views.base import filter_bar, render_page, repository_page
from hud.ui.views.marks import MARKS
from hud.ui.views.tables import build_table

IMAGE_COLUMNS = {"built": "created_at", **{name: name for name in ("branch", "rocm", "python", "family")}}


class VariantRow(NamedTuple):
    """One row of the table of nights, with its cells as HTML."""

    lane: Lane | None
    """None for the workflow's runs as a whole."""
    cells: SafeString


@repository_page
def nightlies_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show scheduled workflows by night and variant, the newest good images, and what changed at each breakage."""
    bar = filter_bar(request, repository, "days")
    chosen_workflows = list(filter(None, request.GET.getlist("workflow")))
    selection = select_nights(bar.selection)
    workflows = nightly_workflows(selection, chosen_workflows)
    nights = selection.dates[::-1]
    oldest_night = nights[-1]
    variants = [variant for workflow in workflows for variant in workflow.variants]
    breaks, break_count = nightly_breakages(repository, workflows, oldest_night)
    cells = _Cells(repository, nights)
    grids = [(workflow, cells.rows(workflow)) for workflow in workflows]
    images = image_status(repository, selection.last if selection.pinned else None)
    failing = [variant for variant in variants if variant.is_failing]
    failed_runs = [workflow for workflow in workflows if _failed_without_variant(workflow)]
    overdue = [workflow for workflow in workflows if workflow.is_overdue]
    missed = sum(night >= oldest_night for workflow in workflows for night in workflow.missed)
    has_passed = any(run.passed for workflow in workflows for run in workflow.runs)
    applies = {FAILED: failing or failed_runs or images.failing, WARNING: overdue or missed, PASSED: has_passed}
    return render_page(
        request,
        repository,
        "nightlies/page.html",
        bar=bar,
        opened=chosen_workflows,
        nights=nights,
        workflows=grids,
        marks=[name for name in MARKS if name in cells.marks_used],
        variant_count=len(variants),
        row_marks=[mark for mark, holds in applies.items() if holds],
        failing=failing,
        failed_runs=failed_runs,
        failing_images=images.failing,
        overdue=overdue,
        missed=missed,
        breaks=breaks,
        break_count=break_count,
        series=build_table(request, images.series, {}, prefix="image_", size=12),
    )


def _failed_without_variant(workflow: Nightly) -> bool:
    """Return whether the last run failed with no failing variant, as when it had no job or none is shown."""
    return workflow.last_run_failed and not any(variant.is_failing for variant in workflow.variants)


class _Cells:
    """Renders the table's cells in Python, since a template takes too long over thousands of them."""

    def __init__(self, repository: Repository, nights: Sequence[date]) -> None:
        self._nights = nights
        self.marks_used: set[str] = set()
        self._job_url = url_by_id(repository, "job")
        self._run_url = url_by_id(repository, "run")

    def rows(self, workflow: Nightly) -> list[VariantRow]:
        """Return the workflow's own row, and then one for each variant."""
        ran = set(workflow.schedule.nights)

        def row(lane: Lane | None, results: Sequence[NightResult]) -> VariantRow:
            cells = (self._cell(cell, cell.night in ran) for cell in workflow.cells(results, self._nights))
            return VariantRow(lane, SafeString("".join(cells)))

        return [row(None, workflow.runs), *(row(variant.lane, variant.results) for variant in workflow.variants)]

    def _cell(self, cell: NightCell, workflow_ran: bool) -> str:
        """Render one `<td>`: a link to the night's result, or a sign that there is none."""
        result = cell.result
        if result:
            mark = MARKS[result.mark]
            self.marks_used.add(result.mark)
            among = f", in the last of {cell.runs} runs, of which {cell.failed_runs} failed" if cell.runs > 1 else ""
            href = self._job_url(result.job) if result.job else self._run_url(result.run)
            link = '<td><a class="mark {0}" href="{1}" title="{2}" aria-label="{2}">{3}</a></td>'
            return format_html(link, result.mark, href, f"{cell.night}: {mark.meaning}{among}", mark.glyph)
        if cell.missed:
            style = "mark missing"
            glyph = "!"
            meaning = "the workflow was due, and did not run"
        else:
            style = "faint"
            glyph = "·"
            meaning = "not part of this night's run" if workflow_ran else "no run"
        text = f"{cell.night}: {meaning}"
        return format_html(
            '<td><span class="{0}" role="img" title="{1}" aria-label="{1}">{2}</span></td>', style, text, glyph
        )


@repository_page
def images_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show the newest good image of each series, and a searchable table of every build."""
    phrase = request.GET.get("q", "").strip()
    images = listed_images(repository).select_related("job__judgement").filter(tag__icontains=phrase)
    rows = build_table(request, images, IMAGE_COLUMNS, "-built")
    status = image_status(repository)
    return render_page(
        request,
        repository,
        "nightlies/images.html",
        images=rows,
        status=status,
        series=build_table(request, [] if phrase else status.series, {}, prefix="image_", size=6),
        untagged=build_table(request, [] if phrase else untagged_failures(repository), {}, prefix="failed_", size=5),
        phrase=phrase,
    )
