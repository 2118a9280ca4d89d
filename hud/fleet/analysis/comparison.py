"""Compares two sets of runs, workflow by workflow, so that a different mix of workflows is not taken for a change."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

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


def compute_differences(
    a: Sequence[RunSample], b: Sequence[RunSample], workflow: str | None = None
) -> list[Difference]:
    """Compare the two sides on each measure that either of them has."""
    by_workflow_a, by_workflow_b = (group_by(runs, attrgetter("workflow")) for runs in (a, b))
    pairs = [(by_workflow_a.get(name, []), by_workflow_b.get(name, [])) for name in by_workflow_a | by_workflow_b]
    differences = (_difference(measure, pairs, workflow) for measure in Measure)
    return [difference for difference in differences if difference]


def overall_outcome(found: Sequence[Difference]) -> Outcome:
    """Combine the outcomes of the deciding measures among the differences in `found`."""
    outcomes = {difference.outcome for difference in found if difference.measure in DECIDING_MEASURES}
    clear = outcomes & SIGNIFICANT_OUTCOMES
    if clear:
        return clear.pop() if len(clear) == 1 else Outcome.MIXED
    return Outcome.TOO_FEW if Outcome.TOO_FEW in outcomes or not outcomes else Outcome.UNCLEAR


def _difference(
    measure: Measure, pairs: Sequence[tuple[list[RunSample], list[RunSample]]], workflow: str | None
) -> Difference | None:
    """Compare the sides on one measure, or return None if neither has it. `pairs` are each workflow's runs on both.

    Each workflow with enough runs has the same weight on both sides: its share of them. If none has, all count as one.
    """
    pairs = [(_runs_with_measure(measure, runs_a), _runs_with_measure(measure, runs_b)) for runs_a, runs_b in pairs]
    a = list(chain.from_iterable(runs for runs, _ in pairs))
    b = list(chain.from_iterable(runs for _, runs in pairs))
    if not a and not b:
        return None
    if not a or not b:
        known = _estimate(measure, a or b)
        return Difference(measure, workflow, known if a else None, known if b else None, None, None, Outcome.TOO_FEW)
    strata = [pair for pair in pairs if min(map(len, pair)) >= MIN_RUNS] or [(a, b)]
    total = sum(len(runs_a) + len(runs_b) for runs_a, runs_b in strata)
    terms_a = []
    terms_b = []
    for runs_a, runs_b in strata:
        weight = (len(runs_a) + len(runs_b)) / total
        terms_a.append((weight, _estimate(measure, runs_a)))
        terms_b.append((weight, _estimate(measure, runs_b)))
    before = weighted_sum(terms_a)
    after = weighted_sum(terms_b)
    change = weighted_sum([(-1, before), (1, after)])
    relative = change.value / before.value if before.value else None
    return Difference(measure, workflow, before, after, change, relative, _outcome(change, relative))


def _runs_with_measure(measure: Measure, runs: Sequence[RunSample]) -> list[RunSample]:
    if measure in (Measure.FAILURES, Measure.INFRA):
        return [run for run in runs if run.decided > 0]
    name = measure.value
    return [run for run in runs if getattr(run, name) is not None]


def _estimate(measure: Measure, runs: Sequence[RunSample]) -> Estimate:
    """Estimate a measure from runs that all have it: as a rate, a mean or a median."""
    if measure == Measure.FAILURES:
        return rate_estimate([(run.failed, run.decided) for run in runs])
    if measure == Measure.INFRA:
        return rate_estimate([(run.infra, run.decided) for run in runs])
    # Costs add up, so theirs is the mean. One stuck job should not move a time.
    values = list(map(attrgetter(measure.value), runs))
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
