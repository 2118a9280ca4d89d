"""Compares two sets of runs, workflow by workflow, so that a different mix of workflows is not taken for a change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from hud.core.analysis.grouping import group_by
from hud.fleet.analysis.confidence_intervals import (
    MIN_RUNS,
    Estimate,
    mean_estimate,
    median_estimate,
    rate_estimate,
    weighted_sum,
)

MIN_RELATIVE_CHANGE = 0.05


class Measure(StrEnum):
    """What two sets of runs are compared on."""

    RESULT = "result_seconds"
    QUEUE = "queue_seconds"
    SETUP = "setup_seconds"
    PULL = "pull_seconds"
    GPU_HOURS = "gpu_hours"
    FAILURES = "failure_rate"
    INFRA = "infra_rate"


DECIDING_MEASURES = (Measure.RESULT, Measure.GPU_HOURS, Measure.FAILURES)
"""The measures that decide the overall outcome. Queue, set-up and pull time are parts of the first, and the
infra rate is part of the last."""


class Outcome(StrEnum):
    """How side B did against side A. For every measure, less is better."""

    BETTER = "better"
    WORSE = "worse"
    MIXED = "mixed"
    SLIGHT = "slight"
    UNCLEAR = "unclear"
    TOO_FEW = "too_few_runs"


SIGNIFICANT_OUTCOMES = frozenset({Outcome.BETTER, Outcome.WORSE})


class RunSample(NamedTuple):
    """One run's value of each measure. `decided` counts its jobs that passed or failed."""

    run: int
    workflow: str
    created_at: datetime
    result_seconds: float | None
    gpu_hours: float | None
    """Like the time to result, only of a run that came to an end by itself."""
    queue_seconds: float | None
    setup_seconds: float | None
    pull_seconds: float | None
    """These three are means over its jobs."""
    decided: int
    failed: int
    infra: int


@dataclass(frozen=True)
class Difference:
    """One measure's estimate on each side, and how the two differ."""

    measure: Measure
    workflow: str | None
    """None for all of them together."""
    a: Estimate | None
    b: Estimate | None
    change: Estimate | None
    """B minus A."""
    relative_change: float | None
    outcome: Outcome


@dataclass(frozen=True)
class _Stratum:
    """The values of one measure in comparable runs on each side. Those of a rate are pairs of hits and trials."""

    measure: Measure
    a: list[Any]
    b: list[Any]

    @property
    def size(self) -> int:
        return len(self.a) + len(self.b)

    @cached_property
    def estimates(self) -> tuple[Estimate, Estimate]:
        return _estimate(self.measure, self.a), _estimate(self.measure, self.b)


class StratifiedRuns:
    """Two sides' runs, split by workflow. A workflow's estimates serve its own differences and the overall ones."""

    def __init__(self, a: Sequence[RunSample], b: Sequence[RunSample]) -> None:
        runs_a, runs_b = (group_by(runs, attrgetter("workflow")) for runs in (a, b))
        self.shared_workflows = sorted(runs_a.keys() & runs_b.keys())
        self._strata = {
            measure: {
                name: _Stratum(measure, _values(measure, runs_a.get(name, ())), _values(measure, runs_b.get(name, ())))
                for name in runs_a | runs_b
            }
            for measure in Measure
        }

    def differences(self, workflow: str | None = None) -> list[Difference]:
        """Compare the sides on each measure that either has, within one workflow or over all of them."""
        differences = (
            _difference(measure, list(strata.values()) if workflow is None else [strata[workflow]], workflow)
            for measure, strata in self._strata.items()
        )
        return [difference for difference in differences if difference]


def compute_differences(
    a: Sequence[RunSample], b: Sequence[RunSample], workflow: str | None = None
) -> list[Difference]:
    """Compare the two sides on each measure that either of them has. `workflow` only labels the differences."""
    return [replace(difference, workflow=workflow) for difference in StratifiedRuns(a, b).differences()]


def overall_outcome(found: Sequence[Difference]) -> Outcome:
    """Combine the outcomes of the deciding measures among the differences in `found`."""
    outcomes = {difference.outcome for difference in found if difference.measure in DECIDING_MEASURES}
    clear = outcomes & SIGNIFICANT_OUTCOMES
    if clear:
        return clear.pop() if len(clear) == 1 else Outcome.MIXED
    return Outcome.TOO_FEW if Outcome.TOO_FEW in outcomes or not outcomes else Outcome.UNCLEAR


def _difference(measure: Measure, of_workflows: Sequence[_Stratum], workflow: str | None) -> Difference | None:
    """Compare the sides on one measure, or return None if neither has it.

    Each workflow with enough runs has the same weight on both sides: its share of them. If none has, all count as one.
    """
    strata = [stratum for stratum in of_workflows if min(len(stratum.a), len(stratum.b)) >= MIN_RUNS]
    if not strata:
        a = list(chain.from_iterable(stratum.a for stratum in of_workflows))
        b = list(chain.from_iterable(stratum.b for stratum in of_workflows))
        if not a and not b:
            return None
        if not a or not b:
            only_a, only_b = (_estimate(measure, values) if values else None for values in (a, b))
            return Difference(measure, workflow, only_a, only_b, None, None, Outcome.TOO_FEW)
        strata = [_Stratum(measure, a, b)]
    total = sum(stratum.size for stratum in strata)
    before, after = (
        weighted_sum([(stratum.size / total, stratum.estimates[side]) for stratum in strata]) for side in (0, 1)
    )
    change = weighted_sum([(-1, before), (1, after)])
    relative = change.value / before.value if before.value else None
    return Difference(measure, workflow, before, after, change, relative, _outcome(change, relative))


def _values(measure: Measure, runs: Sequence[RunSample]) -> list[Any]:
    """Return a measure's value in each run that has it. For a rate, that is the run's hits and trials."""
    if measure == Measure.FAILURES:
        return [(run.failed, run.decided) for run in runs if run.decided > 0]
    if measure == Measure.INFRA:
        return [(run.infra, run.decided) for run in runs if run.decided > 0]
    return [value for value in map(attrgetter(measure.value), runs) if value is not None]


def _estimate(measure: Measure, values: Sequence[Any]) -> Estimate:
    """Estimate a measure from its `_values`: as a rate, a mean or a median."""
    if measure in (Measure.FAILURES, Measure.INFRA):
        return rate_estimate(values)
    # Costs add up, so theirs is the mean. One stuck job should not move a time.
    return mean_estimate(values) if measure == Measure.GPU_HOURS else median_estimate(values)


def _outcome(change: Estimate, relative: float | None) -> Outcome:
    """Classify a change by its confidence interval and its relative size."""
    if change.low is None or change.high is None:
        return Outcome.TOO_FEW
    if change.low <= 0 <= change.high:
        return Outcome.UNCLEAR
    if relative is not None and abs(relative) < MIN_RELATIVE_CHANGE:
        return Outcome.SLIGHT
    return Outcome.BETTER if change.value < 0 else Outcome.WORSE
