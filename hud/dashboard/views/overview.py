"""A repository's home page, and the commit to rebase on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import chain

from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.analysis.headlines import PASSED, WARNING
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.core.queries.paging import rows_with_keys
from hud.dashboard.queries.key_figures import key_figures
from hud.dashboard.views.trunk_picture import trunk_picture
from hud.owners.queries import owners_of_test_files
from hud.releases.queries.branches import jobs_targeting
from hud.triage.models import IncidentJob
from hud.triage.queries.advice import IncidentAdvice, advise_on_incidents
from hud.triage.queries.incident_costs import IncidentCost, incident_costs
from hud.triage.queries.incidents import (
    IncidentEntry,
    IncidentSummary,
    entries_on_gpu,
    incident_entries,
    summarize_entries,
    workflows_on_gpu,
)
from hud.triage.queries.jobs import with_table_fields
from hud.triage.queries.open_regressions import open_regressions
from hud.triage.queries.test_states import FLAKY_TESTS
from hud.triage.queries.trunk_health import RED_LANES_OUTSIDE, count_red_lanes_outside, trunk_health
from hud.ui.views.base import filter_bar, render_page, repository_page
from hud.ui.views.tables import build_table

MAX_FLAKY = 5
MAX_RESOLVED = 6
INCIDENTS_PER_PAGE = 10
NEWEST_FIRST = ("-created_at", "-id")
KIND_ORDER = {"regression": 0, "host": 1, "infra": 2, "flaky": 3}
"""Regressions are why the branch is red, so they come first."""


@dataclass(frozen=True)
class IncidentRow(IncidentAdvice):
    """An incident, with what it cost within the page's selection."""

    cost: IncidentCost


@repository_page
def triage_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show whether the branch is green, its open and recently resolved incidents, and its unexplained failures."""
    bar = filter_bar(request, repository, "branch", "gpu", "days", prefer_gpu=True)
    selection = bar.selection
    branch = bar.selection.branch or repository.default_branch
    health = trunk_health(selection)
    flaky_tests = FLAKY_TESTS.get(replace(selection, branch=""))
    all_entries = incident_entries(selection.unfiltered)
    entries = _incidents_on_branch(selection, branch, entries_on_gpu(all_entries, selection))
    # Not the open incident of a test that is flaky only on another GPU family, or in another period.
    entries = [item for item in entries if item.state != "open" or not item.test or item.test in flaky_tests]
    open_entries = sorted((item for item in entries if item.state == "open"), key=lambda item: KIND_ORDER[item.kind])
    flaky = [item for item in open_entries if item.kind == "flaky"]
    others = [item for item in open_entries if item.kind != "flaky"]
    incidents = build_table(request, others, {}, prefix="incident_", size=INCIDENTS_PER_PAGE)
    closed = (item for item in entries if item.state != "open")
    resolved = nlargest(MAX_RESOLVED, closed, lambda item: (item.kind != "flaky", item.last_seen))
    rows = _incident_rows(selection, [*incidents.rows, *flaky[:MAX_FLAKY], *resolved])
    incidents.page.object_list = [rows[item.id] for item in incidents.rows]
    unexplained = build_table(request, _unexplained_job_ids(selection, branch), {}, size=10)
    if unexplained.count:
        jobs = with_table_fields(Job.objects.all(), clues=True)
        unexplained.page.object_list = rows_with_keys(jobs, list(unexplained.rows))
    all_open = {item.id for item in all_entries if item.state == "open"}
    green = health.newest_green()
    hidden_lanes = RED_LANES_OUTSIDE.cached(selection) if selection.gpu else 0
    return render_page(
        request,
        repository,
        "dashboard/overview.html",
        bar=bar,
        branch=branch,
        owners_by_file=owners_of_test_files(
            repository, (test for row in rows.values() for test in row.summary.owned_tests)
        ),
        health=health,
        marks=[*health.marks, *([WARNING] if open_entries or unexplained.count else [])],
        hidden_incidents=len(all_open - {item.id for item in open_entries}),
        hidden_lanes=count_red_lanes_outside(selection, health) if hidden_lanes is None else hidden_lanes,
        green=green,
        regressions=open_regressions(repository, branch, [green.sha])[green.sha] if green else [],
        open_count=len(open_entries),
        picture=trunk_picture(repository, health),
        figures=key_figures(selection, health.grid),
        incidents=incidents,
        flaky=[rows[item.id] for item in flaky[:MAX_FLAKY]],
        flaky_count=len(flaky_tests),
        flaky_incident_count=len(flaky),
        resolved=[rows[item.id] for item in resolved],
        unexplained=unexplained,
    )


def _incidents_on_branch(selection: Selection, branch: str, all_entries: list[IncidentEntry]) -> list[IncidentEntry]:
    """Return the branch's own incidents, and those that belong to no branch, such as outages.

    On any branch but the default one, the latter count only if they hit its jobs or its pull requests.
    """
    repository = selection.repository
    entries = [entry for entry in all_entries if entry.branch in ("", branch)]
    if branch == repository.default_branch:
        return entries
    branch_jobs = Job.objects.filter(Q(branch=branch) | jobs_targeting(repository, branch), repository=repository)
    members = IncidentJob.objects.filter(job__in=branch_jobs.filter(**selection.during("created_at")))
    incident_ids = set(chain.from_iterable(members.values_list("incident_id", "incident__merged_into_id")))
    return [entry for entry in entries if entry.branch or entry.id in incident_ids]


def _incident_rows(selection: Selection, entries: Sequence[IncidentEntry]) -> dict[int, IncidentRow]:
    """Return each entry's row, by id."""
    summaries = summarize_entries(entries)
    costs = _costs(selection, summaries)
    advice = advise_on_incidents(summaries)
    return {item.incident.pk: IncidentRow(**vars(item), cost=costs[item.incident.pk]) for item in advice}


def _costs(selection: Selection, summaries: Sequence[IncidentSummary]) -> dict[int, IncidentCost]:
    """Return what each incident cost in the period: on the chosen GPU family, unless it has none, as a build's."""
    costs = {summary.incident.pk: IncidentCost() for summary in summaries}
    for gpu, group in group_by(summaries, lambda summary: selection.gpu if summary.gpus else "").items():
        costs |= incident_costs(replace(selection.unfiltered, gpu=gpu), [summary.incident.pk for summary in group])
    return costs


def _unexplained_job_ids(selection: Selection, branch: str) -> list[int]:
    """Return the failed jobs of the branch and its pull requests that have no known cause and are in no incident."""
    on_gpu = Q(gpu=selection.gpu) | Q(gpu=None) if selection.gpu else Q()
    in_incident = Exists(IncidentJob.objects.filter(job=OuterRef("pk"), incident__withdrawn=False))
    jobs = Job.objects.filter(
        Q(judgement=None) | Q(judgement__verdict=Verdict.UNKNOWN),
        on_gpu,
        ~in_incident,
        Q(branch=branch) | jobs_targeting(selection.repository, branch),
        repository=selection.repository,
        failed=True,
        **selection.during("created_at"),
    )
    rows = list(jobs.order_by(*NEWEST_FIRST).values_list("id", "gpu", "lane__workflow"))
    if selection.gpu and not all(gpu for _, gpu, _ in rows):
        # A job with no GPU, such as a build, counts if its workflow tests on this family.
        workflows = workflows_on_gpu(selection)
        return [job_id for job_id, gpu, workflow in rows if gpu or workflow in workflows]
    return [job_id for job_id, _, _ in rows]


@repository_page
def green_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show the newest commit that passed every chosen `lane`, by default all of them."""
    bar = filter_bar(request, repository, "branch", "gpu", "config", prefer_gpu=True)
    health = trunk_health(bar.selection)
    asked = set(request.GET.getlist("lane"))
    lane_ids = [item.lane.pk for item in health.lanes]
    chosen = [lane_id for lane_id in lane_ids if str(lane_id) in asked] or lane_ids
    green = health.newest_green(chosen)
    branch = bar.selection.branch or repository.default_branch
    by_workflow = [] if green else health.green_by_workflow(chosen)
    offered = [green.sha] if green else [commit.sha for _, commit in by_workflow]
    regressions = open_regressions(repository, branch, offered)
    failing_lanes = len(health.red) + len(health.noisy)
    return render_page(
        request,
        repository,
        "dashboard/green.html",
        bar=bar,
        branch=branch,
        health=health,
        chosen=chosen,
        green=green,
        marks=[WARNING if failing_lanes or any(regressions.values()) else PASSED],
        failing_lanes=failing_lanes,
        regressions=regressions[green.sha] if green else [],
        by_workflow=[(workflow, commit, regressions[commit.sha]) for workflow, commit in by_workflow],
        rows=[(item, health.newest_green([item.lane.pk])) for item in health.lanes],
    )
