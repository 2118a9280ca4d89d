"""Compares two sets of runs, workflow by workflow, so that a different mix of workflows is not taken for a change."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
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
    RESULT = "result_seconds"
    QUEUE = "queue_seconds"
    SETUP = "setup_seconds"
    PULL = "pull_seconds"
    GPU_HOURS = "gpu_hours"
    FAILURES = "failure_rate"
    INFRA = "infra_rate"


DECIDING_MEASURES = (Measure.RESULT, Measure.GPU_HOURS, Measure.FAILURES)
"""What decides. Queue, set-up and pull time are parts of the first, and the infra rate of the last."""


class Outcome(StrEnum):
    """Of side B against side A. For every measure, less is better."""

    BETTER = "better"
    WORSE = "worse"
    MIXED = "mixed"
    SLIGHT = "slight"
    UNCLEAR = "unclear"
    TOO_FEW = "too_few_runs"


SIGNIFICANT_OUTCOMES = frozenset({Outcome.BETTER, Outcome.WORSE})


class RunSample(NamedTuple):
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
    """One for each measure that either side has."""
    return [found for measure in Measure if (found := _difference(measure, a, b, workflow))]


def overall_outcome(found: Sequence[Difference]) -> Outcome:
    outcomes = {item.outcome for item in found if item.measure in DECIDING_MEASURES}
    clear = outcomes & SIGNIFICANT_OUTCOMES
    if clear:
        return clear.pop() if len(clear) == 1 else Outcome.MIXED
    return Outcome.TOO_FEW if Outcome.TOO_FEW in outcomes or not outcomes else Outcome.UNCLEAR


def _difference(
    measure: Measure, all_a: Sequence[RunSample], all_b: Sequence[RunSample], workflow: str | None
) -> Difference | None:
    a = _having(measure, all_a)
    b = _having(measure, all_b)
    if not a and not b:
        return None
    if not a or not b:
        known = _estimate(measure, a or b)
        return Difference(measure, workflow, known if a else None, known if b else None, None, None, Outcome.TOO_FEW)
    strata = _strata(a, b)
    total = sum(len(own_a) + len(own_b) for own_a, own_b in strata)
    weights = [(len(own_a) + len(own_b)) / total for own_a, own_b in strata]
    before, after = (
        weighted_sum([(weight, _estimate(measure, own[side])) for weight, own in zip(weights, strata, strict=True)])
        for side in (0, 1)
    )
    change = weighted_sum([(-1, before), (1, after)])
    relative = change.value / before.value if before.value else None
    return Difference(measure, workflow, before, after, change, relative, _outcome(change, relative))


def _strata(a: list[RunSample], b: list[RunSample]) -> list[tuple[list[RunSample], list[RunSample]]]:
    """The workflows with enough runs on both sides. If there is none, all the runs as one."""
    of_a, of_b = (group_by(runs, lambda run: run.workflow) for runs in (a, b))
    pairs = [(own, of_b.get(name, [])) for name, own in of_a.items()]
    return [pair for pair in pairs if min(map(len, pair)) >= MIN_RUNS] or [(a, b)]


def _having(measure: Measure, runs: Sequence[RunSample]) -> list[RunSample]:
    if measure in (Measure.FAILURES, Measure.INFRA):
        return [run for run in runs if run.decided > 0]
    place = RunSample._fields.index(measure)
    return [run for run in runs if run[place] is not None]


def _estimate(measure: Measure, runs: Sequence[RunSample]) -> Estimate:
    if measure in (Measure.FAILURES, Measure.INFRA):
        return rate_estimate(
            list(map(attrgetter("failed" if measure == Measure.FAILURES else "infra", "decided"), runs))
        )
    # Costs add up, so theirs is the mean. One stuck job should not move a time.
    values = list(map(attrgetter(measure.value), runs))
    return mean_estimate(values) if measure == Measure.GPU_HOURS else median_estimate(values)


def _outcome(change: Estimate, relative: float | None) -> Outcome:
    if change.low is None or change.high is None:
        return Outcome.TOO_FEW
    if change.low <= 0 <= change.high:
        return Outcome.UNCLEAR
    if relative is not None and abs(relative) < MIN_RELATIVE_CHANGE:
        return Outcome.SLIGHT
    return Outcome.BETTER if change.value < 0 else Outcome.WORSE
