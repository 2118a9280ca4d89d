"""Learns a lane's test times from measured runs, and divides its test files among shards."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from statistics import fmean, median

from hud.core.analysis.quantiles import quantile
from hud.lanes.analysis.shards.overhead import Observation, Overhead, fit_overhead

MIN_PIECE_SECONDS = 60
"""Where even shorter files are split, it is the tests that are dealt out, and each shard gets a part."""


@dataclass(frozen=True)
class MeasuredShard:
    """The measured times of one shard's job, in seconds."""

    queue: float
    seconds: float
    """From the job's start to its end."""
    test: float
    """The part of that spent on tests."""
    files: Mapping[int, float]
    """The reported seconds of each file, or of the part of it that ran here."""


@dataclass(frozen=True)
class MeasuredRun:
    """The measured times of a lane's shards in one run."""

    id: int
    wall: float
    """From the first shard's entering the queue to the last one's end."""
    shards: Sequence[MeasuredShard]

    @cached_property
    def file_seconds(self) -> dict[int, float]:
        """The seconds of each file, over all shards."""
        return add_by_key(shard.files for shard in self.shards)

    @cached_property
    def split_files(self) -> set[int]:
        """The ids of the files that ran on more than one shard."""
        shard_counts = Counter(chain.from_iterable(shard.files for shard in self.shards))
        return {file for file, count in shard_counts.items() if count > 1}


@dataclass(frozen=True)
class LaneWorkload:
    """A model of a lane's run: its files' usual seconds, and the time that each job spends around them."""

    files: Mapping[int, float]
    split_above: float | None
    """Longer files are cut into pieces of at most this length. None if files stay whole."""
    overhead: Overhead
    setup: float
    """A job's seconds outside its tests: checkout, image pull, uploads."""
    setup_spread: float
    """Its standard deviation, in seconds."""
    waits: Sequence[float]
    """Seconds in the queue, of shards that did not wait for another of their run. In order."""
    spread: float = 0.0
    """How far shards' tests stray from their plan, as a standard deviation of the ratio."""

    @cached_property
    def long_files(self) -> dict[int, float]:
        """The seconds of each file that is long enough to be split."""
        limit = self.split_above
        return {file: seconds for file, seconds in self.files.items() if seconds > limit} if limit else {}

    @cached_property
    def _costs_of_whole_files(self) -> list[float]:
        whole = sorted(self.files.values(), reverse=True)[len(self.long_files) :]
        return [self.overhead.scale * seconds + self.overhead.per_file for seconds in whole]

    def pieces(self, seconds: float, shards: int) -> int:
        """Return the number of pieces that a long file of this many seconds is split into."""
        longest = self.split_above or seconds
        return math.ceil(seconds / longest) if longest >= MIN_PIECE_SECONDS else shards

    def test_seconds(self, count: int) -> list[float]:
        """Predict the test time of each of `count` shards, longest first.

        Every piece in turn, the longest first, goes to the emptiest shard.
        """
        costs = list(self._costs_of_whole_files)
        for seconds in self.long_files.values():
            pieces = self.pieces(seconds, count)
            costs += [self.overhead.scale * seconds / pieces + self.overhead.per_file] * pieces
        loads = [self.overhead.fixed] * count
        for cost in sorted(costs, reverse=True):
            heapq.heapreplace(loads, loads[0] + cost)
        return sorted(loads, reverse=True)


def add_by_key(parts: Iterable[Mapping[int, float]]) -> dict[int, float]:
    """Add up the seconds that each key has in these mappings. It is quick where few keys are in more than one."""
    totals: dict[int, float] = {}
    for part in parts:
        sums = {key: totals[key] + part[key] for key in totals.keys() & part.keys()}
        totals.update(part)
        totals.update(sums)
    return totals


def learn_workload(runs: Sequence[MeasuredRun]) -> LaneWorkload:
    """Build a lane's workload from at least one measured run. Files in under half of the runs are left out."""
    times = defaultdict(list)
    for run in runs:
        for file, seconds in run.file_seconds.items():
            times[file].append(seconds)
    split = {file for run in runs for file in run.split_files}
    files = {file: median(timings) for file, timings in times.items() if 2 * len(timings) >= len(runs)}
    longest_whole = max((seconds for file, seconds in files.items() if file not in split), default=0)
    setups = sorted(shard.seconds - shard.test for run in runs for shard in run.shards)
    workload = LaneWorkload(
        files=files,
        split_above=max(longest_whole, 1) if split & files.keys() else None,
        overhead=Overhead(),
        setup=median(setups),
        # From the middle two thirds, so that one stuck pull does not count.
        setup_spread=(quantile(setups, 0.84) - quantile(setups, 0.16)) / 2,
        waits=sorted(wait for run in runs for wait in _first_waits(run)),
    )
    workload = replace(workload, overhead=fit_overhead(_observations(workload, runs)))
    return replace(workload, spread=_shard_deviation(workload, runs))


def _observations(workload: LaneWorkload, runs: Sequence[MeasuredRun]) -> list[Observation]:
    """Return each shard's measurements for `fit_overhead`, counting each piece of a split file as a file.

    A report does not show that a shard ran two pieces of one file, but their length does.
    """
    piece_seconds = {
        count: {file: seconds / workload.pieces(seconds, count) for file, seconds in workload.long_files.items()}
        for count in {len(run.shards) for run in runs}
    }

    def observe(shard: MeasuredShard, piece: dict[int, float]) -> Observation:
        extra_pieces = sum((round(shard.files[file] / piece[file]) or 1) - 1 for file in piece if file in shard.files)
        return sum(shard.files.values()), len(shard.files) + extra_pieces, shard.test

    return [observe(shard, piece_seconds[len(run.shards)]) for run in runs for shard in run.shards]


def _first_waits(run: MeasuredRun) -> list[float]:
    """Return the queue times of the shards that started before any shard of the run ended.

    A later start is put down to the pool's size, which the plan accounts for by itself.
    """
    first_end = min(shard.queue + shard.seconds for shard in run.shards)
    return [shard.queue for shard in run.shards if shard.queue < first_end] or [first_end]


def _shard_deviation(workload: LaneWorkload, runs: Sequence[MeasuredRun]) -> float:
    """Return how far shards' test times stray from their plan, as a standard deviation of the ratio."""
    plans = {count: workload.test_seconds(count) for count in {len(run.shards) for run in runs}}
    groups = []
    for run in runs:
        measured = sorted((shard.test for shard in run.shards), reverse=True)
        plan = plans[len(run.shards)]
        groups.append([seconds / max(planned, 1) for seconds, planned in zip(measured, plan, strict=True)])
    # What slows a whole run does not unbalance it. A lane of one shard has only its runs to compare.
    groups = [group for group in groups if len(group) > 1] or [[group[0] for group in groups]]
    variances = []
    for group in groups:
        if len(group) < 2:
            continue
        mean = fmean(group)
        if mean:
            variances.append(sum((ratio / mean - 1) ** 2 for ratio in group) / (len(group) - 1))
    return math.sqrt(median(variances)) if variances else 0.0
