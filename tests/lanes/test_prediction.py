"""The planner against simulated runs that it has not seen."""

from datetime import timedelta
from statistics import median

import pytest

from hud.lanes.analysis.shards.overhead import Overhead, fit_overhead
from hud.lanes.analysis.shards.planning import Plan, backtest, best_plan, predict_plan
from hud.lanes.analysis.shards.workload import MeasuredRun, MeasuredShard, learn_workload
from hud.simulator.formats import Case
from hud.simulator.sharding import STYLES, ShardedSuite
from hud.simulator.world import Step
from tests.lanes.helpers import lane_id
from tests.support.histories import add_report, add_shard, trunk_run

UNSEEN = ((6, 64), (2, 64), (12, 64), (18, 64), (6, 4), (18, 7))
"""Shards and hosts."""


def wall(run):
    return max(shard.end for shard in run)


def measured(run):
    return MeasuredRun(0, wall(run), [MeasuredShard(s.queue, s.setup + s.test, s.test, s.files) for s in run])


@pytest.mark.parametrize("style", STYLES)
def test_the_wall_time_is_within_a_tenth_for_other_shard_counts_and_pools(style):
    errors = []
    for seed in range(3):
        suite = ShardedSuite(seed, **STYLES[style])
        workload = learn_workload([measured(suite.run(6, 64)) for _ in range(8)])
        for shards, hosts in UNSEEN:
            predicted = predict_plan(workload, shards, hosts).wall_seconds
            walls = [wall(suite.run(shards, hosts)) for _ in range(7)]
            assert predicted == pytest.approx(median(walls), rel=0.1), (seed, shards, hosts)
            errors += [abs(predicted / seconds - 1) for seconds in walls]
    assert sum(error <= 0.1 for error in errors) >= 0.95 * len(errors)


def test_so_it_is_from_github_to_the_api_with_the_pools_size_measured(world, sync, api):
    suite = ShardedSuite(7, split_above=600, file_count=60)
    for day in range(4):
        run = trunk_run(world, 24 * (5 - day))
        for number, shard in enumerate(suite.run(4, 3), 1):
            start = run.created_at + timedelta(seconds=shard.queue)
            steps = [Step("Checkout", shard.setup), Step("Test", shard.test)]
            job = add_shard(world, run, number, 4, started_at=start, steps=steps, runner=f"node-{shard.host}")
            cases = [Case(f"{file}.py::T::test_{number}", seconds=seconds) for file, seconds in shard.files.items()]
            add_report(world, job, *cases)
    sync()
    for query, hosts in (({}, 3), ({"runners": 0}, 64)):
        plan = api(f"lanes/{lane_id()}/plan", **query)
        for shards in (1, 3, 4, 6):
            usual = median(wall(suite.run(shards, hosts)) for _ in range(5))
            assert plan["plans"][shards - 1]["wall_seconds"] == pytest.approx(usual, rel=0.1), (shards, hosts)
    assert [abs(check["error"]) < 0.1 for check in plan["checks"]] == [True, True]


def even_run(*files):
    return MeasuredRun(
        0, 0, [MeasuredShard(10, 100 + sum(times.values()), sum(times.values()), times) for times in files]
    )


def test_without_noise_the_plan_is_plain_arithmetic():
    workload = learn_workload([even_run({1: 400, 4: 100}, {2: 300, 3: 200})])
    assert [predict_plan(workload, count, None).wall_seconds for count in (1, 2, 3, 4)] == [1110, 610, 510, 510]
    assert predict_plan(workload, 4, 2) == Plan(4, 10 + 500 + 200, 500, 1400, 400 / 1400, 2)


def test_tests_that_are_dealt_out_one_by_one_divide_evenly():
    workload = learn_workload([even_run({1: 600, 2: 300}, {1: 600, 2: 300})])
    assert predict_plan(workload, 6, None).wall_seconds == 10 + 100 + 1800 / 6


def test_a_run_is_checked_only_against_those_before_it():
    runs = [MeasuredRun(0, 110 + seconds, even_run({1: seconds}).shards) for seconds in (890, 890, 1890)]
    assert [check.error for check in backtest(runs, None)] == [-0.5]


def test_a_runs_own_times_have_no_part_in_its_prediction():
    def predicted(own_seconds):
        return backtest([even_run({1: seconds}) for seconds in (890, 1090, own_seconds)], None)[0].plan

    assert predicted(500) == predicted(5000)


def test_the_overhead_is_recovered_where_shards_differ_enough():
    shards = [(seconds, files, 0.5 * seconds + 8 * files + 90) for seconds in (900, 2000, 4000) for files in (5, 30)]
    assert vars(fit_overhead(shards)) == pytest.approx(vars(Overhead(0.5, 8, 90)))


def test_the_best_plan_trades_time_against_cost_within_the_limit():
    plans = [Plan(n, wall, wall, cost, 0, 1) for n, wall, cost in ((1, 100, 100), (2, 60, 120), (3, 55, 165))]
    cases = ({}, {"limit": 58}, {"target": 100}, {"target": 56}, {"target": 5})
    assert [best_plan(plans, **options).shards for options in cases] == [2, 3, 1, 3, 3]
