"""The pages about tests: flaky, disabled and stopped ones, and the history of one."""

from collections.abc import Callable, Sequence

from django.http import Http404, HttpRequest, HttpResponse

from hud.ci.models import Failure
from hud.ci.queries.results import retried_in_runs
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.links import url_by_id
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.owners.queries import file_owners, owner_matcher, owners_in, owners_of_test_files
from hud.triage.analysis.test_states import TestState
from hud.triage.charts import durations_figure
from hud.triage.models import Incident
from hud.triage.queries.coverage import disabled_counts_by_gpu, disabled_tests, stopped_files
from hud.triage.queries.matrix import MatrixColumn, column_of
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.signatures import count_by_signature
from hud.triage.queries.test_runs import TestRun, runs_of_test
from hud.triage.queries.test_states import (
    FLAKY_TESTS,
    FailingTestEntry,
    TestSummary,
    failing_test_entries,
    flake_gpu_hours,
    states_of_test,
)
from hud.triage.queries.waivers import open_waivers, waiver_names_for_test
from hud.ui.views.base import FilterBar, filter_bar, render_page, repository_page
from hud.ui.views.csv_files import csv_response
from hud.ui.views.tables import build_table, sort_rows
from ingest.records.results import Outcome

GROUPS: dict[str, tuple[str, Callable[[TestSummary | FailingTestEntry], bool]]] = {
    "flaky": ("Flaky", lambda item: item.state == TestState.FLAKY),
    "broken": ("Broken", lambda item: item.state == TestState.BROKEN),
    "host_specific": ("Host-specific", lambda item: item.state == TestState.HOST_SPECIFIC),
    "stopped": ("Stopped flaking", lambda item: item.state == TestState.HEALTHY and item.has_stopped),
    "once": ("Flaked once", lambda item: item.state == TestState.HEALTHY and item.has_flaked and not item.has_stopped),
}
COLUMNS = {
    "test": "test",
    "gpu": "gpu",
    "failures": "failures",
    "rate": "assessment__flake_rate",
    "hours": "assessment__gpu_hours",
    "last": "assessment__last_flake_at",
}
CSV_HEADER = (
    "test gpu state runs failures flakes flake_rate rate_low rate_high gpu_hours pull_requests began last_flake owners"
)


def _groups(request: HttpRequest, repository: Repository) -> tuple[FilterBar, str, dict[str, list[FailingTestEntry]]]:
    """Return the filter bar, the chosen tab, and the matching tests of each tab in `GROUPS`."""
    bar = filter_bar(request, repository, "gpu", "days", "owner", prefer_gpu=True)
    phrase = request.GET.get("name", "").strip()
    tests = failing_test_entries(bar.selection)
    named = [item for item in tests if phrase.lower() in item.test.lower()]
    state = request.GET.get("state", "")
    if state not in GROUPS:
        state = "flaky"
    return bar, state, {key: list(filter(fits, named)) for key, (_, fits) in GROUPS.items()}


@repository_page
def flaky_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the flaky tests, with tabs for the broken, host-specific and recovered ones."""
    bar, state, groups = _groups(request, repository)
    phrase = request.GET.get("name", "").strip()
    is_owned = owner_matcher(repository, bar.selection.owner)
    flaky = [item.summary for item in groups["flaky"]]
    shown = flaky if state == "flaky" else [item.summary for item in groups[state]]
    return render_page(
        request,
        repository,
        "triage/flaky.html",
        bar=bar,
        phrase=phrase,
        state=state,
        groups=[(key, label, len(groups[key])) for key, (label, _) in GROUPS.items()],
        has_any=any(groups.values()),
        hidden_flaky=_hidden_flaky_count(bar.selection, phrase, flaky),
        broken_count=len({item.test for item in groups["broken"]}),
        flaky_count=len({item.test for item in flaky}),
        gpu_hours=flake_gpu_hours(bar.selection, flaky),
        pulls=len({pull for item in flaky for pull in item.assessment.pulls}),
        tests=build_table(request, shown, COLUMNS),
        unjoined=build_table(
            request, [item for item in retried_in_runs(bar.selection) if is_owned([item.test])], {}, prefix="run_"
        ),
    )


def _hidden_flaky_count(selection: Selection, phrase: str, shown: Sequence[TestSummary]) -> int:
    """Count the period's flaky tests that the name, the owner or the GPU family leaves out."""
    if selection == selection.unfiltered and not phrase:
        return 0
    return len(FLAKY_TESTS.get(selection.unfiltered) - {item.test for item in shown})


@repository_page
def flaky_csv(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Export the chosen tab of the flaky tests' page, in its order."""
    _, state, groups = _groups(request, repository)
    owners = file_owners(repository)
    tests = sort_rows(request, [item.summary for item in groups[state]], COLUMNS)
    rows = ([*_csv_row(item), ", ".join(owners_in(owners, [item.test]))] for item in tests)
    return csv_response(f"{state}-tests", CSV_HEADER.split(), rows)


def _csv_row(summary: TestSummary) -> list[object]:
    """Return a test's values in the order of `CSV_HEADER`, but for its owners."""
    assessment = summary.assessment
    rate_low, rate_high = assessment.interval or (None, None)
    rates = [rate and round(rate, 4) for rate in (assessment.flake_rate, rate_low, rate_high)]
    times = [at and at.isoformat() for at in (assessment.began_at, assessment.last_flake_at)]
    return [
        summary.test,
        summary.gpu,
        summary.state,
        summary.runs,
        summary.failures,
        assessment.flakes,
        *rates,
        round(assessment.gpu_hours, 2),
        len(assessment.pulls),
        *times,
    ]


@repository_page
def test_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show one test's state, errors, runs and durations."""
    test = request.GET.get("id", "")
    bar = filter_bar(request, repository, "branch", "gpu", "config", "days")
    all_time = Failure.objects.filter(repository=repository, test=test)
    selection = bar.selection
    runs = runs_of_test(selection, test)
    if not runs and not stored_tests(repository, [test]) and not all_time.exists():
        raise Http404("No stored report or log names this test.")
    states = states_of_test(selection, test)
    counted = sum(state.runs for state in states if selection.gpu in ("", state.gpu))
    failures = selection.failures().filter(test=test)
    commands = all_time.exclude(reproduce="").order_by("-happened_at").values_list("reproduce", flat=True)
    return render_page(
        request,
        repository,
        "triage/test.html",
        bar=bar,
        test=test,
        owners_by_file=owners_of_test_files(repository, [test]),
        states=states,
        not_drawn=max(0, counted - sum(run.counts for run in runs)),
        waivers=list(open_waivers(repository).filter(test__in=waiver_names_for_test(test))),
        was_skipped=any(run.outcome < Outcome.PASSED for run in runs),
        incidents=_incidents(runs),
        strips=_strips(runs),
        chart=durations_figure(runs, url_by_id(repository, "job")),
        signatures=count_by_signature(failures)[:20],
        reproduce=commands.filter(job__run__from_fork=False).first() or commands.first(),
    )


def _incidents(runs: Sequence[TestRun]) -> list[Incident]:
    """Return the incidents of the runs' failures, with the one that was last seen first."""
    verdicts = (getattr(run.failure, "judgement", None) for run in runs)
    ids = {verdict.incident_id for verdict in verdicts if verdict and verdict.incident_id}
    incidents = Incident.objects.filter(id__in=ids, withdrawn=False).only("title", "resolved_at", "withdrawn")
    return list(incidents.order_by("-last_seen"))


def _strips(runs: Sequence[TestRun]) -> list[tuple[TestRun, list[TestRun], list[tuple[MatrixColumn, list[TestRun]]]]]:
    """Return, for each lane, its first run, all its runs, and its runs by host. Runs are oldest first."""
    strips = []
    for _, lane_runs in sorted(group_by(reversed(runs), lambda run: run.job.lane.name).items()):
        by_host = sorted(group_by(lane_runs, lambda run: column_of(run.job)).items())
        strips.append((lane_runs[0], lane_runs, by_host))
    return strips


@repository_page
def disabled_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the tests that issues disable, and whether each passes again."""
    bar = filter_bar(request, repository, "gpu", "owner", prefer_gpu=True)
    disabled = disabled_tests(bar.selection)
    shown = [item for item in disabled if not bar.selection.gpu or bar.selection.gpu in item.gpus]
    return render_page(
        request,
        repository,
        "triage/disabled.html",
        bar=bar,
        verification_modes=conventions().jobs.verification_modes,
        lost=disabled_counts_by_gpu(disabled),
        recovered=sum(item.recovery.passes for item in shown),
        tests=build_table(request, shown, {"test": "waiver__test", "since": "waiver__opened_at"}),
    )


@repository_page
def stopped_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the files whose tests stopped running without an issue that disables them."""
    bar = filter_bar(request, repository, "gpu", "days", "owner", prefer_gpu=True)
    files = stopped_files(bar.selection)
    columns = {"file": "path", "gpu": "gpu", "tests": "count", "last": "last_day"}
    total = sum(file.count for file in files)
    return render_page(
        request, repository, "triage/stopped.html", bar=bar, total=total, files=build_table(request, files, columns)
    )
