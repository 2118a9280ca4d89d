"""Finds the step that used up a job's time, which is rarely the one that was running when it ran out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from hud.core.analysis.formatting import duration_text
from ingest.records.ci import Step
from ingest.records.failures import Failure, FailureKind

MIN_JOBS = 3
SLOW_FACTOR = 2
MIN_SHARE = 0.1
"""The share of the job's time that a step must have lost. A minute in place of ten seconds causes no timeout."""


@dataclass(frozen=True)
class SlowStep:
    """A step that took far longer than it does in passing jobs."""

    name: str
    seconds: float
    usual_seconds: float
    jobs: int
    """How many passing jobs it is compared with."""
    is_main: bool
    """It is the step that usually takes longest, where the change's own code runs."""


def find_slow_step(steps: Sequence[Step], passing_jobs: Iterable[Sequence[Step]]) -> SlowStep | None:
    """Return the abnormally slow step that lost the most time, if any."""
    history: defaultdict[str, list[float]] = defaultdict(list)
    for earlier in passing_jobs:
        for name, seconds in _seconds_by_name(earlier).items():
            history[name].append(seconds)
    usual = {name: median(times) for name, times in history.items() if len(times) >= MIN_JOBS}
    taken = _seconds_by_name(steps)
    min_lost_seconds = MIN_SHARE * sum(taken.values())
    slow = []
    for name, seconds in taken.items():
        if name in usual and seconds > SLOW_FACTOR * usual[name] and seconds - usual[name] >= min_lost_seconds:
            is_main = usual[name] == max(usual.values())
            slow.append(SlowStep(name, seconds, usual[name], len(history[name]), is_main))
    return max(slow, key=lambda step: step.seconds - step.usual_seconds, default=None)


def blame_slow_step(failures: Sequence[Failure], step: SlowStep) -> list[Failure]:
    """Return the failures with the bare timeout attributed to `step`. Whatever else failed stays."""
    text = (
        f"The job ran out of time: step '{step.name}' took {duration_text(step.seconds)}, "
        f"against a median of {duration_text(step.usual_seconds)} in {step.jobs} passing jobs"
    )
    bare = [item for item in failures if item.generic and item.kind in (FailureKind.TIMEOUT, FailureKind.CANCELLED)]
    others = [item for item in failures if item not in bare]
    if step.is_main:
        # Slow tests or a slow build may well be the change's doing, so this still names no cause.
        return [*others, replace(bare[0], text=text)] if bare else others
    return [Failure(text, FailureKind.SLOW_STEP, f"Step '{step.name}' was abnormally slow", rule="slow-step"), *others]


def _seconds_by_name(steps: Iterable[Step]) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    for step in steps:
        if step.seconds is not None and step.conclusion != "skipped":
            totals[step.name] += step.seconds
    return totals
