"""Each metric against a history small enough to compute by hand."""

from dataclasses import replace
from datetime import timedelta

import pytest

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.analysis.quantiles import DurationStats
from hud.lanes.queries.job_metrics import JobMetrics, job_metrics, time_to_result
from hud.simulator.entities import Step
from hud.simulator.formats import job_log
from hud.sync.services.reanalysis import recompute_job_phases
from tests.fleet.histories import FOUR_GPUS, ONE_GPU, add_job, add_run, at


def minutes(count, median, p90):
    return DurationStats(count, pytest.approx(median * 60), pytest.approx(p90 * 60))


@pytest.fixture
def history(world):
    first = add_run(world, 1)
    add_job(world, first, shard=(1, 2), wait=30, queue=2, setup=1, pull=4, test=55)  # ends at minute 92
    add_job(world, first, shard=(2, 2), wait=30, queue=4, setup=2, pull=8, test=20)  # 64
    second = add_run(world, 30)
    add_job(world, second, shard=(1, 2), wait=20, queue=10, setup=3, pull=12, test=105, conclusion="failure")  # 150
    full_disk = [
        Step("Setup ROCm", 360, "failure"),
        Step("Pull docker image", 0, "skipped"),
        Step("Test", 0, "skipped"),
    ]
    log = job_log("Error: No space left on device", exit_code=1)
    add_job(world, second, shard=(2, 2), wait=20, queue=20, steps=full_disk, conclusion="failure", log=log)  # 46
    third = add_run(world, 31, "periodic")
    add_job(world, third, pool=FOUR_GPUS, host="host-b", queue=60, setup=4, pull=16, test=10)  # 90


def everything(repository):
    return Selection(repository, at(0), at(100))


def expect_the_history(selection, skipped=0):
    assert job_metrics(selection) == JobMetrics(
        jobs=5,
        decided=5,
        failed=2,
        infra=1,
        skipped=skipped,
        gpu_hours=pytest.approx(1 + 0.5 + 2 + 0.1 + 4 * 0.5),
        queue=minutes(5, 10, 44),  # 2 4 10 20 60: six tenths of the way from 20 to 60
        setup=minutes(4, 2.5, 3.7),
        pull=minutes(4, 10, 14.8),
    )
    assert time_to_result(selection) == minutes(3, 92, 138.4)


def test_the_metrics_of_a_small_history(history, sync):
    selection = everything(sync())
    expect_the_history(selection)
    assert (job_metrics(selection).failure_rate, job_metrics(selection).infra_rate) == (0.4, 0.2)
    by_pool = {pool: job_metrics(replace(selection, pool=pool)) for pool in (ONE_GPU, FOUR_GPUS)}
    assert (by_pool[ONE_GPU].queue, by_pool[FOUR_GPUS].gpu_hours) == (minutes(4, 7, 17), 2)


def test_a_job_that_ends_before_it_starts_is_counted_and_changes_nothing(history, world, sync):
    add_job(world, add_run(world, 40), queue=500, seconds=-3600, conclusion="failure")
    expect_the_history(everything(sync()), skipped=1)


def test_each_field_narrows_the_selection(history, world, sync):
    pull = world.add_pull(at(50))
    add_job(world, world.add_run(pull.head, pull=pull, workflow="rocm"))
    selection = everything(sync())
    narrowed = [
        ({}, 6),
        ({"branch": "main"}, 5),
        ({"pull": pull.number}, 1),
        ({"workflows": ["periodic"]}, 1),
        ({"pool": ONE_GPU}, 5),
        ({"host": "host-b"}, 1),
        ({"gpu": "mi300"}, 0),
        ({"since": at(30, 20), "until": at(31)}, 2),
    ]
    assert [(fields, job_metrics(replace(selection, **fields)).jobs) for fields, _ in narrowed] == narrowed
    assert job_metrics(replace(selection, gpu="mi300")) == JobMetrics()


def test_only_whole_first_attempts_have_a_time_to_result(world, sync):
    cancelled, running, rerun = (add_run(world, hours) for hours in (1, 2, 3))
    add_job(world, cancelled, shard=(1, 2))
    add_job(world, cancelled, shard=(2, 2), conclusion="cancelled")
    add_job(world, running, shard=(1, 2))
    add_job(world, running, shard=(2, 2), status="in_progress")
    world.rerun(rerun, [add_job(world, rerun, wait=9, conclusion="failure")], at(20))
    selection = everything(sync())
    assert time_to_result(selection) == minutes(1, 70, 70)
    # The run began within the selection, although its job was created after it.
    assert time_to_result(replace(selection, until=at(3) + timedelta(seconds=1))).count == 1


def test_reanalysis_splits_stored_jobs_again(history, sync):
    repository = sync()
    Job.objects.update(setup_seconds=None, pull_seconds=1, test_seconds=None)
    recompute_job_phases(repository)
    expect_the_history(everything(repository))
