"""Finds when a lane's shard count, pool or image changed for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import groupby, pairwise

from hud.core.analysis.grouping import group_by

MIN_STABLE_RUNS = 2
"""Runs in a row that must share a value. On pull requests, they must be of different ones."""
MIN_ALTERNATIONS = 3
"""A value that comes up in this many stretches close together is one of several in use side by side."""
ALTERNATION_WINDOW = timedelta(days=7)


class Aspect(StrEnum):
    SHARDS = "shards"
    POOL = "pool"
    IMAGE = "image"


@dataclass(frozen=True)
class LaneSetup:
    """How one run ran a lane. A missing value is unknown, and says nothing."""

    run_id: int
    at: datetime
    sha: str
    pull: int | None
    shards: int | None
    pool: str | None
    image: str | None


@dataclass(frozen=True)
class SetupChange:
    aspect: Aspect
    old: str
    new: str
    first: LaneSetup


def find_setup_changes(runs: Sequence[LaneSetup]) -> list[SetupChange]:
    """`runs` are of one line of history, oldest first."""
    return sorted((change for aspect in Aspect for change in _changes(runs, aspect)), key=lambda item: item.first.at)


def _changes(runs: Sequence[LaneSetup], aspect: Aspect) -> list[SetupChange]:
    def value(run: LaneSetup) -> str:
        return str(getattr(run, aspect))

    stretches = [list(own) for _, own in groupby((run for run in runs if getattr(run, aspect)), value)]
    kept = [run for place, own in enumerate(stretches) if _counts(stretches, place, aspect) for run in own]
    firsts = [next(own) for _, own in groupby(kept, value)]
    by_value = group_by(firsts, value)

    def alternates(run: LaneSetup, at: datetime) -> bool:
        return sum(abs(first.at - at) <= ALTERNATION_WINDOW for first in by_value[value(run)]) >= MIN_ALTERNATIONS

    return [
        SetupChange(aspect, value(old), value(new), new)
        for old, new in pairwise(firsts)
        if not alternates(old, new.at) and not alternates(new, new.at)
    ]


def _counts(stretches: Sequence[Sequence[LaneSetup]], place: int, aspect: Aspect) -> bool:
    if _is_stable(stretches[place]):
        return True
    if stretches[place][0].pull is not None or len(stretches) < 2:
        return False
    # Trunk's first and last stretch are cut short by the record, unless images are simply built for each commit.
    neighbour = {0: 1, len(stretches) - 1: -2}.get(place)
    return neighbour is not None and (aspect != Aspect.IMAGE or _is_stable(stretches[neighbour]))


def _is_stable(stretch: Sequence[LaneSetup]) -> bool:
    return len({run.pull or run.run_id for run in stretch}) >= MIN_STABLE_RUNS
