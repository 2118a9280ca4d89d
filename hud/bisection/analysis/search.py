"""Chooses the commit to run next, and decides when the search is over. `probabilities` explains the positions."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate

from hud.bisection.analysis.probabilities import FLAKE_RATES, HOST_FAULT_RATES, Priors, Result, posterior

CONFIDENCE = 0.997
DISCOUNTED_SHARE = 0.15
"""The share of runs that an estimate allows for lost runners, failed builds and suspect hosts."""
MAX_RUNS_PER_COMMIT = 12
MAX_UNUSABLE_RUNS = 3
"""A commit that has given no result in this many runs, through no fault of a host, is skipped."""
MAX_RUNS_WITHOUT_RESULT = 9
"""A workflow that gives no result at all, such as one whose jobs run only on trunk, is not tried on every commit."""


class Cause(StrEnum):
    """What a finished search found."""

    CODE = "code"
    ENVIRONMENT = "environment"
    NOT_REPRODUCED = "not_reproduced"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Discounted:
    """A run whose result does not count."""

    position: int
    may_be_commit: bool
    """The commit may be why, as with a failed build. A lost runner or a suspect host is not its fault."""


@dataclass(frozen=True)
class Decision:
    """The position to run next or, with a `cause`, the end. For the cause `CODE`, `position` is the culprit."""

    probabilities: Sequence[float]
    position: int | None = None
    cause: Cause | None = None


def decide(priors: Priors, results: Sequence[Result], discounted: Sequence[Discounted] = ()) -> Decision:
    """Return what to do after these results."""
    probabilities = posterior(priors, results)
    fresh = [result for result in results if not result.on_trunk]
    runnable = _runnable(len(priors.weights), fresh, discounted)
    best = max(range(len(probabilities)), key=probabilities.__getitem__)
    if not fresh and len(discounted) >= MAX_RUNS_WITHOUT_RESULT:
        return Decision(probabilities, cause=Cause.UNKNOWN)
    if priors.environment_changed and 0 in runnable and not any(result.position == 0 for result in fresh):
        return Decision(probabilities, 0)
    if probabilities[best] >= CONFIDENCE:
        return _confirm(probabilities, best, fresh, runnable)
    # A run tells most where the test is as likely to be broken as not.
    doubts = [min(broken, 1 - broken) for broken in accumulate(probabilities)]
    position = max(runnable, key=doubts.__getitem__, default=None)
    if position is None or doubts[position] < (1 - CONFIDENCE) / 4:
        return Decision(probabilities, cause=Cause.UNKNOWN)
    return Decision(probabilities, position)


def _runnable(suspects: int, results: Sequence[Result], discounted: Sequence[Discounted]) -> list[int]:
    """Return the positions that are worth another run."""
    counted = Counter(result.position for result in results)
    runs = counted + Counter(run.position for run in discounted)
    unusable = Counter(run.position for run in discounted if run.may_be_commit)
    return [
        position
        for position in range(suspects + 1)
        if runs[position] < MAX_RUNS_PER_COMMIT and (counted[position] or unusable[position] < MAX_UNUSABLE_RUNS)
    ]


def _confirm(probabilities: Sequence[float], best: int, results: Sequence[Result], runnable: Sequence[int]) -> Decision:
    """End the search once the first broken commit has failed and the one before has passed, or else run those."""
    not_reproduced = len(probabilities) - 1
    seen = {(result.position, result.failed) for result in results}
    for position, failed in ((best, True), (best - 1, False)):
        if 0 <= position < not_reproduced and (position, failed) not in seen:
            return (
                Decision(probabilities, position)
                if position in runnable
                else Decision(probabilities, cause=Cause.UNKNOWN)
            )
    if best == 0:
        return Decision(probabilities, cause=Cause.ENVIRONMENT)
    if best == not_reproduced:
        return Decision(probabilities, cause=Cause.NOT_REPRODUCED)
    return Decision(probabilities, best, Cause.CODE)


def remaining(probabilities: Sequence[float]) -> list[int]:
    """Return the hypotheses that are not ruled out, likeliest first: the fewest that reach `CONFIDENCE` together."""
    ranked = sorted(range(len(probabilities)), key=lambda hypothesis: -probabilities[hypothesis])
    totals = accumulate(probabilities[hypothesis] for hypothesis in ranked)
    return ranked[: 1 + sum(total < CONFIDENCE for total in totals)]


def expected_runs(priors: Priors, probabilities: Sequence[float]) -> int:
    """Estimate the runs that are still needed: those that find the culprit, and the repeats that confirm it."""
    flake_rate = sum(rate * share for rate, share in zip(FLAKE_RATES, priors.flake_rates(), strict=True))
    false_failures = flake_rate + sum(rate * share for rate, share in HOST_FAULT_RATES.items())
    bits_per_run = _entropy([(1 - false_failures) / 2, (1 + false_failures) / 2])
    bits_per_run -= _entropy([false_failures, 1 - false_failures]) / 2
    repeats = math.log((1 - CONFIDENCE) / max(1 - max(probabilities), 1 - CONFIDENCE)) / math.log(false_failures)
    return max(1, round((_entropy(probabilities) / bits_per_run + repeats) / (1 - DISCOUNTED_SHARE)))


def _entropy(probabilities: Sequence[float]) -> float:
    return -sum(value * math.log2(value) for value in probabilities if value)
