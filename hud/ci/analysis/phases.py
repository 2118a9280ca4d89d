"""Splits a job's steps into set-up, image pull, test and teardown, by the `[steps]` patterns of the conventions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import lru_cache

from ingest.parsers.conventions import Conventions
from ingest.records.ci import Step


class Phase(StrEnum):
    """A part of a job's time."""

    SETUP = "setup"
    PULL = "pull"
    TEST = "test"
    """The job's own work, which in a build job is the build."""
    TEARDOWN = "teardown"


@dataclass(frozen=True)
class PhaseSpan:
    """A period that a job spent in one phase."""

    phase: Phase
    start: datetime
    end: datetime

    @property
    def seconds(self) -> int:
        """The length of the period."""
        return round((self.end - self.start).total_seconds())


def phase_spans(steps: Sequence[Step], conventions: Conventions) -> list[PhaseSpan]:
    """Return the job's phases in order, joining neighbouring steps of one phase.

    Steps that were skipped or end before they start are left out.
    """
    kinds = [_step_kind(step.name, conventions) for step in steps]
    main_steps = _main_steps(steps, kinds)
    spans: list[PhaseSpan] = []
    for index, step in enumerate(steps):
        if not (step.started_at and step.completed_at) or step.seconds is None or step.conclusion == "skipped":
            continue
        if kinds[index] == "pull":
            phase = Phase.PULL
        elif index < main_steps.start:
            phase = Phase.SETUP
        elif index in main_steps:
            phase = Phase.TEST
        else:
            phase = Phase.TEARDOWN
        if spans and spans[-1].phase == phase and step.started_at >= spans[-1].end:
            spans[-1] = PhaseSpan(phase, spans[-1].start, step.completed_at)
        else:
            spans.append(PhaseSpan(phase, step.started_at, step.completed_at))
    return spans


def phase_seconds(steps: Sequence[Step], conventions: Conventions) -> dict[Phase, int]:
    """Return the total seconds of each phase that the job had."""
    totals: dict[Phase, int] = {}
    for span in phase_spans(steps, conventions):
        totals[span.phase] = totals.get(span.phase, 0) + span.seconds
    return totals


def phase_columns(steps: Sequence[Step], duration: int | None, conventions: Conventions) -> dict[str, int | None]:
    """Return the values of a `Job`'s `setup_seconds`, `pull_seconds` and `test_seconds`.

    Steps that outlast their job were timed by a clock that jumped, so they give nothing.
    """
    totals = {} if duration is None else phase_seconds(steps, conventions)
    if sum(totals.values()) > (duration or 0) + len(steps):
        totals = {}
    return {f"{phase}_seconds": totals.get(phase) for phase in (Phase.SETUP, Phase.PULL, Phase.TEST)}


def _main_steps(steps: Sequence[Step], kinds: Sequence[str]) -> range:
    """Return the positions of the steps that the job is for.

    Those are its tests, or else its build, or else the longest step that no pattern matches.
    """
    for wanted in ("test", "build"):
        positions = [index for index, kind in enumerate(kinds) if kind == wanted]
        if positions:
            return range(positions[0], positions[-1] + 1)
    unnamed = (index for index, kind in enumerate(kinds) if not kind)
    longest = max(unnamed, key=lambda index: steps[index].seconds or 0, default=len(steps))
    return range(longest, longest + 1)


@lru_cache(maxsize=4096)
def _step_kind(name: str, conventions: Conventions) -> str:
    """Return the first key of `[steps]` whose patterns match the name, or nothing."""
    kinds = ("pull", "chores", "test", "build")
    return next((kind for kind in kinds if getattr(conventions.steps, kind).search(name)), "")
