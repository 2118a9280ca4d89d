"""Reads the runs of two selections, and compares them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

from django.db.models import Avg, BigIntegerField, Count, FloatField, Max, Q, Sum
from django.db.models.functions import Cast

from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.fleet.analysis.comparison import Difference, Outcome, RunSample, compute_differences, overall_outcome
from hud.fleet.analysis.comparison_text import comparison_sentence
from hud.fleet.queries.comparison_sides import ComparisonSides
from hud.fleet.queries.one_sided_tests import CoverageDiff, coverage_diff
from hud.lanes.queries.job_metrics import AGGREGATES, GPU_SECONDS, HAS_RESULT, TIMES

RUNS_TRIED = 8
"""Of each workflow, in the search for runs with all their reports."""
FIRST_ATTEMPT = Q(attempt=1)


@dataclass(frozen=True)
class RunComparison:
    """The figures and the tests are each worked out when asked for, since a download holds only one of them."""

    sides: ComparisonSides
    runs: tuple[list[RunSample], list[RunSample]]
    """Oldest first."""
    same_work: bool
    """False if the sides share no workflow, so that a difference may lie in the work itself."""
    workflows_left_out: list[str]
    """They ran on one side only."""
    skipped_jobs: int

    @cached_property
    def differences(self) -> list[Difference]:
        return compute_differences(*self.runs)

    @cached_property
    def by_workflow(self) -> list[Difference]:
        """Empty if there is only one."""
        a, b = (group_by(runs, attrgetter("workflow")) for runs in self.runs)
        shared = sorted(a.keys() & b.keys())
        return [item for name in shared if len(shared) > 1 for item in compute_differences(a[name], b[name], name)]

    @cached_property
    def coverage(self) -> CoverageDiff:
        """From the runs nearest to each other, so that unrelated changes to the tests come in least."""
        a, b = self.runs
        nearest = _first_of_each(a[::-1]), _first_of_each(b if self.sides.are_periods else b[::-1])
        return coverage_diff(self.sides.a, self.sides.b, *nearest)

    @property
    def outcome(self) -> Outcome:
        return overall_outcome(self.differences)

    @property
    def summary(self) -> str:
        names = ("the earlier period", "the later period") if self.sides.are_periods else self.sides.names
        lost = self.coverage.only_a
        gained = self.coverage.only_b
        return comparison_sentence(self.differences, self.outcome, None if self.sides.change else names, lost, gained)


def compare_sides(sides: ComparisonSides) -> RunComparison:
    (a, skipped_a), (b, skipped_b) = run_samples(sides.a), run_samples(sides.b)
    of_a, of_b = ({run.workflow for run in runs} for runs in (a, b))
    shared = of_a & of_b
    if shared:
        a, b = ([run for run in runs if run.workflow in shared] for runs in (a, b))
    return RunComparison(
        sides=sides,
        runs=(a, b),
        same_work=bool(shared) or not (a and b),
        workflows_left_out=sorted(of_a ^ of_b) if shared else [],
        skipped_jobs=skipped_a + skipped_b,
    )


def run_samples(selection: Selection) -> tuple[list[RunSample], int]:
    """With the number of jobs that end before they start."""
    runs = (
        selection.of_its_runs().exclude(conclusion="skipped").values_list("run_id", "lane__workflow", "run__created_at")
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
    skipped = 0
    for run, workflow, began, ended, first_tries, results, gpu_seconds, *figures, backwards in rows:
        whole = 0 < first_tries == results and ended >= began
        result = (ended - began).total_seconds() if whole else None
        gpu_hours = gpu_seconds / 3600 if whole and gpu_seconds is not None else None
        samples.append(RunSample._make((run, workflow, began, result, gpu_hours, *figures)))
        skipped += backwards
    return sorted(samples, key=lambda sample: (sample.created_at, sample.run)), skipped


def _first_of_each(runs: Sequence[RunSample]) -> list[int]:
    whole = group_by((run for run in runs if run.result_seconds is not None), lambda run: run.workflow)
    return [run.run for own in whole.values() for run in own[:RUNS_TRIED]]
