"""The shard planner's error on unseen simulated runs, beside the rule of thumb: set-up + tests / shards."""

import time
from math import ceil
from statistics import fmean, median, quantiles

from hud.lanes.analysis.shards.planning import TRAINING_RUNS, predict_plan
from hud.lanes.analysis.shards.workload import MeasuredRun, MeasuredShard, learn_workload
from hud.simulator.sharding import STYLES, ShardedSuite

SEEDS = range(1000, 1030)
LEARNED_ON = (6, 64)
"""Shards and hosts, like each of the next."""
TRIED_ON = ((6, 64), (2, 64), (12, 64), (18, 64), (6, 4), (18, 7))
RUNS = 5


def measured(suite: ShardedSuite, shards: int, hosts: int) -> MeasuredRun:
    """Run the suite once, and return the run as the planner would read it."""
    run = suite.run(shards, hosts)
    measured_shards = [MeasuredShard(shard.queue, shard.setup + shard.test, shard.test, shard.files) for shard in run]
    return MeasuredRun(0, max(shard.end for shard in run), measured_shards)


def describe(errors: list[float]) -> str:
    """Format the distribution of relative errors as one line."""
    sizes = [abs(error) for error in errors]
    within = fmean(size <= 0.1 for size in sizes)
    p95 = quantiles(sizes, n=20)[-1]
    return f"median {median(sizes):5.1%}, p95 {p95:5.1%}, worst {max(sizes):5.1%}, within 10%: {within:6.1%}"


def main() -> None:
    everything: list[float] = []
    usual: list[float] = []
    peers: list[float] = []
    spent = 0.0
    for style, options in STYLES.items():
        errors: dict[tuple[int, int], list[float]] = {case: [] for case in TRIED_ON}
        for seed in SEEDS:
            suite = ShardedSuite(seed, **options)
            seen = [measured(suite, *LEARNED_ON) for _ in range(TRAINING_RUNS)]
            began = time.process_time()
            workload = learn_workload(seen)
            plans = {case: predict_plan(workload, *case) for case in TRIED_ON}
            spent += time.process_time() - began
            tests = median(sum(shard.test for shard in run.shards) for run in seen)
            for (shards, hosts), plan in plans.items():
                walls = [measured(suite, shards, hosts).wall for _ in range(RUNS)]
                errors[shards, hosts] += [plan.wall_seconds / wall - 1 for wall in walls]
                usual.append(plan.wall_seconds / median(walls) - 1)
                peers += [(workload.setup + tests / shards) * ceil(shards / hosts) / wall - 1 for wall in walls]
        for (shards, hosts), misses in errors.items():
            print(f"{style:18} {shards:2} shards, {hosts:2} hosts: {describe(misses)}, bias {median(misses):+.1%}")
            everything += misses
    print(f"planner, {len(everything)} runs: {describe(everything)}")
    print(f"against the median of each {RUNS}: {describe(usual)}")
    print(f"rule of thumb:      {describe(peers)}")
    print(f"CPU time to learn and make {len(TRIED_ON)} plans: {1000 * spent / len(SEEDS) / len(STYLES):.0f} ms")


if __name__ == "__main__":
    main()
