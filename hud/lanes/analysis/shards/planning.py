"""Predicts a lane's wall time and cost for each shard count, and checks such predictions against runs."""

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
    shards: int
    wall_seconds: float
    longest_seconds: float
    """Of one job, which is what a time limit applies to."""
    runner_seconds: float
    """All jobs together."""
    setup_share: float
    waves: int


@dataclass(frozen=True)
class BacktestResult:
    run: MeasuredRun
    plan: Plan

    @property
    def error(self) -> float:
        return self.plan.wall_seconds / self.run.wall - 1

    @property
    def longest_error(self) -> float:
        return self.plan.longest_seconds / max(shard.seconds for shard in self.run.shards) - 1


def predict_plan(workload: LaneWorkload, shards: int, runners: int | None) -> Plan:
    """The median of some trial runs, since a run waits for its unluckiest shard. No `runners` means no limit."""
    tests = workload.test_seconds(shards)
    jobs = [workload.setup + seconds for seconds in tests]
    spreads = [math.hypot(workload.setup_spread, workload.spread * seconds) for seconds in tests]
    runners = min(runners or shards, shards)
    waits = workload.waits
    walls = []
    longest = []
    for draws in zip(*map(_luck, range(shards)), strict=True):
        taken = [max(job + spread * draw[0], job / 10) for job, spread, draw in zip(jobs, spreads, draws, strict=True)]
        free_at = sorted(waits[int(rank * len(waits))] for _, rank in draws[:runners])
        for seconds in taken:
            heapq.heapreplace(free_at, free_at[0] + seconds)
        walls.append(max(free_at))
        longest.append(max(taken))
    total = sum(jobs)
    idle = shards * (workload.setup + workload.overhead.fixed)
    return Plan(shards, median(walls), median(longest), total, idle / total if total else 0, -(-shards // runners))


@cache
def _luck(shard: int) -> list[tuple[float, float]]:
    """For each trial, a normal score for the shard's speed and a rank for its wait: evenly spread, and repeatable."""
    ranks = [(trial + 0.5) / TRIALS for trial in range(TRIALS)]
    random = Random(shard)
    scores = map(NormalDist().inv_cdf, random.sample(ranks, TRIALS))
    return list(zip(scores, random.sample(ranks, TRIALS), strict=True))


def best_plan(plans: Sequence[Plan], limit: float | None = None, target: float | None = None) -> Plan:
    """The cheapest that meets the target, or else the best trade of time against cost. `plans` are in rising order."""
    plans = [plan for plan in plans if limit is None or plan.longest_seconds < limit] or plans
    if target is None:
        scores = [plan.wall_seconds * plan.runner_seconds for plan in plans]
    elif meeting := [plan for plan in plans if plan.wall_seconds <= target]:
        return meeting[0]
    else:
        scores = [plan.wall_seconds for plan in plans]
    return next(plan for plan, score in zip(plans, scores, strict=True) if score <= NEAR_BEST_RATIO * min(scores))


def backtest(runs: Sequence[MeasuredRun], runners: int | None) -> list[BacktestResult]:
    """Each run, predicted only from those before it. `runs` are oldest first."""
    return [
        BacktestResult(
            run, predict_plan(learn_workload(runs[max(place - TRAINING_RUNS, 0) : place]), len(run.shards), runners)
        )
        for place, run in enumerate(runs)
        if place >= MIN_RUNS_TO_BACKTEST
    ]
