"""Reads the runs of two selections, and compares them."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Avg, BigIntegerField, Count, FloatField, Max, Q, Sum
from django.db.models.functions import Cast

from hud.ci.models import conditions
from hud.ci.queries.selections import DEFAULT_LENGTH, Selection
from hud.core.analysis.grouping import group_by
from hud.fleet.analysis.comparison import Difference, Outcome, RunSample, StratifiedRuns, overall_outcome
from hud.fleet.analysis.comparison_text import comparison_sentence
from hud.fleet.queries.comparison_sides import ComparisonSides, parse_sides
from hud.fleet.queries.one_sided_tests import CoverageDiff, coverage_diff
from hud.lanes.queries.job_metrics import AGGREGATES, GPU_SECONDS, HAS_RESULT, TIMES
from hud.triage.queries.cached_figures import CachedFigure, all_and_trunk

RUNS_TRIED = 8
"""How many runs of each workflow are tried in the search for runs with all their reports."""
FIRST_ATTEMPT = Q(attempt=1)
UNSETTLED = timedelta(hours=12)
CREATED_AT = attrgetter("created_at")


class RunsOfPeriod(NamedTuple):
    """The runs that were created from `since` up to, but not at, `until`."""

    since: datetime
    until: datetime
    samples: list[RunSample]
    """Oldest first."""
    backwards_jobs: list[datetime]
    """For each job that ends before it starts, when its run was created."""

    def within(self, selection: Selection) -> "RunsOfPeriod":
        """Return the part that is in the selection's period."""
        since = max(self.since, selection.since)
        until = min(self.until, selection.until)
        first, end = (bisect_left(self.samples, at, key=CREATED_AT) for at in (since, until))
        return RunsOfPeriod(
            since, until, self.samples[first:end], list(filter(selection.includes, self.backwards_jobs))
        )


class CoverageOfRuns(NamedTuple):
    """The tests that ran on one side only, and the ids of the runs that were tried on each side."""

    runs: tuple[list[int], list[int]]
    coverage: CoverageDiff


@dataclass(frozen=True)
class RunComparison:
    """The runs of two sides, and what differs between them.

    The metrics and the tests are each computed when asked for, since a download has only one of them.
    """

    sides: ComparisonSides
    runs: tuple[list[RunSample], list[RunSample]]
    """Oldest first."""
    same_work: bool
    """False if the sides share no workflow, so that a difference may lie in the work itself."""
    workflows_left_out: list[str]
    """They ran on one side only."""
    skipped_jobs: int

    @cached_property
    def _stratified(self) -> StratifiedRuns:
        return StratifiedRuns(*self.runs)

    @cached_property
    def differences(self) -> list[Difference]:
        """The difference in each measure, over all the workflows."""
        return self._stratified.differences()

    @cached_property
    def by_workflow(self) -> list[Difference]:
        """The differences within each workflow that both sides ran. Empty if there is only one."""
        shared = self._stratified.shared_workflows
        if len(shared) < 2:
            return []
        return [difference for name in shared for difference in self._stratified.differences(name)]

    @property
    def nearest_runs(self) -> tuple[list[int], list[int]]:
        """The ids of each side's runs that are nearest to the other's, where unrelated changes to tests are fewest."""
        a, b = self.runs
        return _first_runs_per_workflow(a[::-1]), _first_runs_per_workflow(b if self.sides.are_periods else b[::-1])

    @cached_property
    def coverage(self) -> CoverageDiff:
        """The tests that ran on one side only, in the `nearest_runs`."""
        nearest = self.nearest_runs
        cached = WEEKLY_COVERAGE.cached(_in_default_window(self.sides.a)) if self.sides.are_periods else None
        if cached and cached.runs == nearest:
            return cached.coverage
        return coverage_diff(self.sides.a, self.sides.b, *nearest)

    @property
    def outcome(self) -> Outcome:
        """How side B did against side A overall."""
        return overall_outcome(self.differences)

    @property
    def summary(self) -> str:
        """The comparison in one sentence."""
        names = ("the earlier period", "the later period") if self.sides.are_periods else self.sides.names
        lost = self.coverage.only_a
        gained = self.coverage.only_b
        return comparison_sentence(self.differences, self.outcome, None if self.sides.change else names, lost, gained)


def compare_sides(sides: ComparisonSides) -> RunComparison:
    """Read both sides' runs, keeping only the workflows that they share if there are any."""
    if sides.a.filters() == sides.b.filters() and sides.a.until == sides.b.since:
        both = _runs(replace(sides.a, until=sides.b.until))
        runs_a, runs_b = both.within(sides.a), both.within(sides.b)
    else:
        runs_a, runs_b = _runs(sides.a), _runs(sides.b)
    a, b = runs_a.samples, runs_b.samples
    workflows_a = {run.workflow for run in a}
    workflows_b = {run.workflow for run in b}
    shared = workflows_a & workflows_b
    if shared:
        a = [run for run in a if run.workflow in shared]
        b = [run for run in b if run.workflow in shared]
    return RunComparison(
        sides=sides,
        runs=(a, b),
        same_work=bool(shared) or not (a and b),
        workflows_left_out=sorted(workflows_a ^ workflows_b) if shared else [],
        skipped_jobs=len(runs_a.backwards_jobs) + len(runs_b.backwards_jobs),
    )


def run_samples(selection: Selection) -> tuple[list[RunSample], int]:
    """Return a sample of each selected run, oldest first, and the number of jobs that end before they start."""
    runs = _runs(selection)
    return runs.samples, len(runs.backwards_jobs)


def _in_default_window(selection: Selection) -> Selection:
    window = Selection.latest(selection.repository)
    return replace(selection, since=window.since, until=window.until)


def _runs(selection: Selection) -> RunsOfPeriod:
    """Return the selected runs, reading only those outside the cached period."""
    cached = RECENT_RUNS.cached(_in_default_window(selection))
    known = cached and cached.within(selection)
    if not known or known.since >= known.until:
        return _read_runs(selection)
    earlier = [_read_runs(replace(selection, until=known.since))] if selection.since < known.since else []
    later = [_read_runs(replace(selection, since=known.until))] if known.until < selection.until else []
    parts = [*earlier, known, *later]
    samples = [sample for part in parts for sample in part.samples]
    return RunsOfPeriod(selection.since, selection.until, samples, [at for part in parts for at in part.backwards_jobs])


def _recent_runs(window: Selection) -> RunsOfPeriod:
    """Return a window's runs, without those of its last hours, which are still changing.

    Trunk's begin earlier, since a pull request of the window is compared with the two weeks before its last run.
    """
    since = window.since - DEFAULT_LENGTH if window.branch else window.since
    return _read_runs(replace(window, since=since, until=window.until - UNSETTLED))


def _weekly_coverage(window: Selection) -> CoverageOfRuns:
    """Find the tests that ran on one side only of the default comparison: the last week with the one before."""
    sides = parse_sides(window.repository, {"branch": window.branch})
    nearest = compare_sides(sides).nearest_runs
    return CoverageOfRuns(nearest, coverage_diff(sides.a, sides.b, *nearest))


RECENT_RUNS = CachedFigure("runs", _recent_runs, all_and_trunk)
WEEKLY_COVERAGE = CachedFigure("weekly coverage", _weekly_coverage, all_and_trunk)


def _read_runs(selection: Selection) -> RunsOfPeriod:
    """Sum the selected jobs by run."""
    runs = (
        selection.of_its_runs()
        .filter(conditions.not_skipped())
        .values_list("run_id", "lane__workflow", "run__created_at")
    )
    rows: Any = runs.annotate(
        ended=Max("completed_at", filter=FIRST_ATTEMPT),
        first_tries=Count("id", filter=FIRST_ATTEMPT),
        results=Count("id", filter=FIRST_ATTEMPT & HAS_RESULT),
        gpu_seconds=Sum(GPU_SECONDS, output_field=BigIntegerField()),
        **{f"mean_{name}": Avg(Cast(seconds, FloatField())) for name, seconds in TIMES.items()},
        **{name: AGGREGATES[name] for name in ("n_decided", "n_failed", "n_infra", "n_skipped")},
    )
    samples = []
    backwards_jobs = []
    for run, workflow, began, ended, first_tries, results, gpu_seconds, *means_and_counts, skipped_in_run in rows:
        complete = 0 < first_tries == results and ended >= began
        result = (ended - began).total_seconds() if complete else None
        gpu_hours = gpu_seconds / 3600 if complete and gpu_seconds is not None else None
        samples.append(RunSample._make((run, workflow, began, result, gpu_hours, *means_and_counts)))
        backwards_jobs += [began] * skipped_in_run
    samples.sort(key=attrgetter("created_at", "run"))
    return RunsOfPeriod(selection.since, selection.until, samples, sorted(backwards_jobs))


def _first_runs_per_workflow(runs: Sequence[RunSample]) -> list[int]:
    """Return the ids of the first `RUNS_TRIED` complete runs of each workflow."""
    complete = group_by((run for run in runs if run.result_seconds is not None), lambda run: run.workflow)
    return [run.run for workflow_runs in complete.values() for run in workflow_runs[:RUNS_TRIED]]
