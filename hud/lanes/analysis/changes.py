"""Finds lasting changes of a lane's shard count, pool or image."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import chain, groupby, pairwise

from hud.core.analysis.grouping import group_by

MIN_STABLE_RUNS = 2
"""Runs in a row that must share a value. On pull requests, they must be of different ones."""
MIN_ALTERNATIONS = 3
"""A value that comes up in this many periods close together is one of several in use side by side."""
ALTERNATION_WINDOW = timedelta(days=7)


class Aspect(StrEnum):
    """What can change in how a lane is run."""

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
    """A lasting change of one aspect, with the first run that had the new value."""

    aspect: Aspect
    old: str
    new: str
    first: LaneSetup


def find_setup_changes(runs: Sequence[LaneSetup]) -> list[SetupChange]:
    """Return a lane's lasting changes, oldest first. `runs` are of one branch's history, oldest first."""
    return sorted((change for aspect in Aspect for change in _changes(runs, aspect)), key=lambda item: item.first.at)


def _changes(runs: Sequence[LaneSetup], aspect: Aspect) -> list[SetupChange]:
    """Return the changes of one aspect, ignoring brief trials and values that are in use side by side."""

    def value(run: LaneSetup) -> str:
        return str(getattr(run, aspect))

    # A period is a series of consecutive runs with the same value.
    known = [run for run in runs if getattr(run, aspect)]
    periods = [list(period) for _, period in groupby(known, value)]
    lasting = [period for index, period in enumerate(periods) if _is_lasting(periods, index, aspect)]
    firsts = [next(period) for _, period in groupby(chain.from_iterable(lasting), value)]
    by_value = group_by(firsts, value)

    def alternates(run: LaneSetup, at: datetime) -> bool:
        return sum(abs(first.at - at) <= ALTERNATION_WINDOW for first in by_value[value(run)]) >= MIN_ALTERNATIONS

    return [
        SetupChange(aspect, value(old), value(new), new)
        for old, new in pairwise(firsts)
        if not alternates(old, new.at) and not alternates(new, new.at)
    ]


def _is_lasting(periods: Sequence[Sequence[LaneSetup]], index: int, aspect: Aspect) -> bool:
    """Return whether the period at `index` is more than a brief trial of its value."""
    if _is_stable(periods[index]):
        return True
    if periods[index][0].pull is not None or len(periods) < 2:
        return False
    # Trunk's first and last period are cut short by the record, unless images are simply built for each commit.
    neighbour = {0: 1, len(periods) - 1: -2}.get(index)
    return neighbour is not None and (aspect != Aspect.IMAGE or _is_stable(periods[neighbour]))


def _is_stable(period: Sequence[LaneSetup]) -> bool:
    """Return whether enough runs, or enough different pull requests, share the period's value."""
    return len({run.pull or run.run_id for run in period}) >= MIN_STABLE_RUNS
