"""Splits a job's steps into set-up, image pull, test and teardown, by the `[steps]` patterns of the conventions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import lru_cache

from ingest.parsers.conventions import Conventions
from ingest.records.ci import Step


class Phase(StrEnum):
    SETUP = "setup"
    PULL = "pull"
    TEST = "test"
    """The job's own work, which in a build job is the build."""
    TEARDOWN = "teardown"


@dataclass(frozen=True)
class PhaseSpan:
    phase: Phase
    start: datetime
    end: datetime

    @property
    def seconds(self) -> int:
        return round((self.end - self.start).total_seconds())


def phase_spans(steps: Sequence[Step], conventions: Conventions) -> list[PhaseSpan]:
    """In order, with neighbours of one phase joined. Steps that were skipped or end before they start are left out."""
    kinds = [_kind(step.name, conventions) for step in steps]
    work = _work(steps, kinds)
    spans: list[PhaseSpan] = []
    for index, step in enumerate(steps):
        if not (step.started_at and step.completed_at) or step.seconds is None or step.conclusion == "skipped":
            continue
        if kinds[index] == "pull":
            phase = Phase.PULL
        else:
            phase = Phase.SETUP if index < work.start else Phase.TEST if index in work else Phase.TEARDOWN
        if spans and spans[-1].phase == phase and step.started_at >= spans[-1].end:
            spans[-1] = PhaseSpan(phase, spans[-1].start, step.completed_at)
        else:
            spans.append(PhaseSpan(phase, step.started_at, step.completed_at))
    return spans


def phase_seconds(steps: Sequence[Step], conventions: Conventions) -> dict[Phase, int]:
    """A phase that the job did not have is absent."""
    totals: dict[Phase, int] = {}
    for span in phase_spans(steps, conventions):
        totals[span.phase] = totals.get(span.phase, 0) + span.seconds
    return totals


def phase_columns(steps: Sequence[Step], duration: int | None, conventions: Conventions) -> dict[str, int | None]:
    """What a `Job` stores. Steps that outlast their job were timed by a clock that jumped, so they give nothing."""
    totals = {} if duration is None else phase_seconds(steps, conventions)
    if sum(totals.values()) > (duration or 0) + len(steps):
        totals = {}
    return {f"{phase}_seconds": totals.get(phase) for phase in (Phase.SETUP, Phase.PULL, Phase.TEST)}


def _work(steps: Sequence[Step], kinds: Sequence[str]) -> range:
    """The positions of the steps that the job is for. Where no name tells, it is the longest that is not a chore."""
    for wanted in ("test", "build"):
        found = [index for index, kind in enumerate(kinds) if kind == wanted]
        if found:
            return range(found[0], found[-1] + 1)
    unnamed = (index for index, kind in enumerate(kinds) if not kind)
    longest = max(unnamed, key=lambda index: steps[index].seconds or 0, default=len(steps))
    return range(longest, longest + 1)


@lru_cache(maxsize=4096)
def _kind(name: str, conventions: Conventions) -> str:
    kinds = ("pull", "chores", "test", "build")
    return next((kind for kind in kinds if getattr(conventions.steps, kind).search(name)), "")
