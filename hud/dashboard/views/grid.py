"""The grid page."""

from dataclasses import replace

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from hud.core.analysis.headlines import WARNING
from hud.core.analysis.verdicts import Verdict
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.dashboard.views.grid_cells import row_of_cells
from hud.dashboard.views.grid_columns import grid_columns
from hud.triage.queries.grid import MISSING, branch_commits, build_grid
from hud.triage.queries.trunk_health import (
    TrunkHealth,
    count_red_lanes_outside,
    hardware_and_builds,
    health_from_grid,
    trunk_health,
)
from hud.ui.views.base import filter_bar, render_page, repository_page
from hud.ui.views.marks import MARKS
from hud.ui.views.tables import build_table

LEGEND = ("passed", "rerun", *Verdict, MISSING, "running", "queued", "cancelled", "skipped", "unclear", "absent")
ALWAYS_EXPLAINED = {"passed", "absent"}


@repository_page
def grid_page(request: HttpRequest, repository: Repository, branch: str = "") -> HttpResponseBase:
    """Show a branch's commits against its lanes. A branch in the query string is moved into the path."""
    chosen = request.GET.get("branch") or branch.rstrip("/") or repository.default_branch
    if chosen != branch:
        return redirect(page_url(repository, "grid", chosen, **{**request.GET.dict(), "branch": None}))
    bar = filter_bar(request, repository, "branch", "gpu", "config")
    bar = replace(bar, selection=replace(bar.selection, branch=branch))
    commits = build_table(request, branch_commits(repository, branch), {})
    grid = build_grid(repository, branch, list(commits.page), hardware_and_builds(bar.selection))
    phrase = request.GET.get("name", "").strip()
    lanes = [lane for lane in grid.lanes if phrase.lower() in lane.name.lower()]
    days = bar.selection.days
    columns = grid_columns(grid, lanes, request.GET)
    verification_modes = conventions().jobs.verification_modes
    verifying = health_from_grid(replace(grid, lanes=[lane for lane in lanes if lane.mode in verification_modes]), days)
    if commits.page.number == 1:
        # As on the triage page, which looks further back than one page of commits.
        whole = trunk_health(bar.selection)
    else:
        ordinary = [lane for lane in grid.lanes if lane.mode not in verification_modes]
        whole = health_from_grid(replace(grid, lanes=ordinary), days)
    health = _named(whole, phrase)
    failed_verifications = len(verifying.red) + len(verifying.noisy)
    shown = {slot.mark for slots in grid.cells.values() for slot in slots} | ALWAYS_EXPLAINED
    return render_page(
        request,
        repository,
        "dashboard/grid.html",
        bar=bar,
        branch=branch,
        phrase=phrase,
        commits=commits,
        columns=columns,
        rows=[(commit, row_of_cells(repository, commit.sha, columns, grid.cells)) for commit in grid.commits],
        legend=[name for name in MARKS if name in shown and name in LEGEND],
        health=health,
        marks=[*health.marks, *[WARNING] * failed_verifications],
        failed_verifications=failed_verifications,
        hidden_lanes=len(whole.red) - len(health.red) + count_red_lanes_outside(bar.selection, whole),
        cell_count=sum(column.width for column in columns),
        longest_label=max((len(column.label) for column in columns), default=0),
    )


def _named(health: TrunkHealth, phrase: str) -> TrunkHealth:
    """Return the health of only the lanes whose name contains the phrase."""
    lanes = [item for item in health.lanes if phrase.lower() in item.lane.name.lower()]
    incomplete = [lane for lane in health.incomplete if phrase.lower() in lane.name.lower()]
    return replace(health, lanes=lanes, incomplete=incomplete)
