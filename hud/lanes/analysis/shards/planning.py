"""Predicts a lane's wall time and cost for each shard count, and checks such predictions against runs.

`LaneWorkload.test_seconds`, in `workload.py`, divides the tests among the shards.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from random import Random
from statistics import NormalDist, median

from hud.lanes.analysis.shards.workload import LaneWorkload, MeasuredRun, learn_workload

TRIALS = 25
NEAR_BEST_RATIO = 1.03
TRAINING_RUNS = 8
"""The newest runs that make a workload. More would be slow to follow a change."""
MIN_RUNS_TO_BACKTEST = 2


@dataclass(frozen=True)
class Plan:
    """The predicted times of a lane's run with one shard count."""

    shards: int
    wall_seconds: float
    longest_seconds: float
    """The duration of the longest job, which is what a time limit applies to."""
    runner_seconds: float
    """All jobs together."""
    setup_share: float
    waves: int


@dataclass(frozen=True)
class BacktestResult:
    """A measured run, with the plan that was predicted for it from earlier runs."""

    run: MeasuredRun
    plan: Plan

    @property
    def error(self) -> float:
        """The relative error of the predicted wall time."""
        return self.plan.wall_seconds / self.run.wall - 1

    @property
    def longest_error(self) -> float:
        """The relative error of the predicted longest job."""
        return self.plan.longest_seconds / max(shard.seconds for shard in self.run.shards) - 1


def predict_plan(workload: LaneWorkload, shards: int, runners: int | None) -> Plan:
    """Predict a run with this many shards on this many runners. No `runners` means no limit.

    Times are the medians of simulated trials, since a run waits for its slowest shard.
    """
    tests = workload.test_seconds(shards)
    jobs = [workload.setup + seconds for seconds in tests]
    deviations = [math.hypot(workload.setup_spread, workload.spread * seconds) for seconds in tests]
    runners = min(runners or shards, shards)
    # A row for each shard or runner, with a column for each trial.
    durations = [_trial_seconds(shard, *times) for shard, times in enumerate(zip(jobs, deviations, strict=True))]
    waits = [
        [workload.waits[int(rank * len(workload.waits))] for _, rank in _random_draws(runner)]
        for runner in range(runners)
    ]
    walls = []
    longest = []
    for trial, first_waits in zip(zip(*durations, strict=True), zip(*waits, strict=True), strict=True):
        free_at = sorted(first_waits)
        for seconds in trial:
            heapq.heapreplace(free_at, free_at[0] + seconds)
        walls.append(max(free_at))
        longest.append(max(trial))
    total = sum(jobs)
    setup = shards * (workload.setup + workload.overhead.fixed)
    return Plan(
        shards=shards,
        wall_seconds=median(walls),
        longest_seconds=median(longest),
        runner_seconds=total,
        setup_share=setup / total if total else 0,
        waves=math.ceil(shards / runners),
    )


def _trial_seconds(shard: int, usual: float, deviation: float) -> list[float]:
    """Return the duration of a shard's job in each trial, which is at least a tenth of the usual."""
    least = usual / 10
    drawn = [usual + deviation * score for score, _ in _random_draws(shard)]
    return drawn if min(drawn) >= least else [max(seconds, least) for seconds in drawn]


@cache
def _random_draws(shard: int) -> list[tuple[float, float]]:
    """Return a normal score for a shard's speed and a rank for its wait, for each trial.

    The draws are evenly spread, and repeatable.
    """
    ranks = [(trial + 0.5) / TRIALS for trial in range(TRIALS)]
    random = Random(shard)
    scores = map(NormalDist().inv_cdf, random.sample(ranks, TRIALS))
    return list(zip(scores, random.sample(ranks, TRIALS), strict=True))


def best_plan(plans: Sequence[Plan], limit: float | None = None, target: float | None = None) -> Plan:
    """Return the cheapest plan that meets the target, or else the fastest.

    Without a target, return the best trade of time against cost. Plans that would hit the time `limit` are left out,
    unless all would. `plans` are in order of shard count.
    """
    plans = [plan for plan in plans if limit is None or plan.longest_seconds < limit] or plans
    if target is None:
        scores = [plan.wall_seconds * plan.runner_seconds for plan in plans]
    else:
        in_time = [plan for plan in plans if plan.wall_seconds <= target]
        if in_time:
            return in_time[0]
        scores = [plan.wall_seconds for plan in plans]
    return next(plan for plan, score in zip(plans, scores, strict=True) if score <= NEAR_BEST_RATIO * min(scores))


def backtest(runs: Sequence[MeasuredRun], runners: int | None) -> list[BacktestResult]:
    """Predict each run from only those before it. `runs` are oldest first."""
    results = []
    for index in range(MIN_RUNS_TO_BACKTEST, len(runs)):
        run = runs[index]
        workload = learn_workload(runs[max(index - TRAINING_RUNS, 0) : index])
        results.append(BacktestResult(run, predict_plan(workload, len(run.shards), runners)))
    return results
