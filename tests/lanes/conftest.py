"""A history small enough to work out on paper. Every time is in minutes."""

from datetime import timedelta

import pytest

from hud.simulator.formats import Case
from hud.simulator.world import Step
from tests.conftest import ago
from tests.histories import add_report, add_shard

PAGES = "/repos/example/torch"
API = "/api/v1/repos/example/torch"
OLD_POOL = "linux.rocm.gpu.2"
POOL = "linux.rocm.gpu.mi250.4"


def minutes(count):
    return timedelta(minutes=count)


def add_timed_shard(world, run, shard, of, tests, *, ready=0, queue=0, pool=POOL, conclusion="success", **options):
    """2 minutes of set-up, 3 of pull, its tests and 1 of teardown."""
    steps = [Step("Checkout", 120), Step("Pull docker image", 180), Step("Test", 60 * sum(tests.values()), conclusion)]
    job = add_shard(
        world,
        run,
        shard,
        of,
        pool=pool,
        created_at=run.created_at + minutes(ready),
        started_at=run.created_at + minutes(ready + queue),
        steps=[*steps, Step("Teardown ROCm", 60)],
        conclusion=conclusion,
        **{"runner": f"node-{shard}"} | options,
    )
    add_report(world, job, *(Case(test, seconds=60 * taken) for test, taken in tests.items()))
    return job


@pytest.fixture
def history(world):
    """Six runs, a day apart, each with a 10-minute build and a 4-minute queue. `b.py` doubles in the last three.

    Run    Shards on        Jobs       To result    GPU-minutes
    1-3    1 on 2 GPUs      66         80           132
    4-6    2 on 4 GPUs      36, 56     70           368         (the second shard of run 5 fails)
    """
    runs = []
    for number in range(1, 7):
        run = world.add_run(world.add_commit(ago(days=7 - number)), workflow="rocm")
        world.add_job(run, "linux-rocm / build", seconds=600, steps=[Step("Build", 600)])
        a = {"a.py::A::test_a": 30}
        rest = {"b.py::B::test_b": 20 if number < 4 else 40, "c.py::C::test_c": 10}
        if number < 4:
            add_timed_shard(world, run, 1, 1, a | rest, ready=10, queue=4, pool=OLD_POOL)
        else:
            add_timed_shard(world, run, 1, 2, a, ready=10, queue=4)
            add_timed_shard(
                world, run, 2, 2, rest, ready=10, queue=4, conclusion="failure" if number == 5 else "success"
            )
        runs.append(run)
    return runs


@pytest.fixture
def api(client):
    def get(route, **query):
        response = client.get(f"{API}/{route}", query)
        assert response.status_code == 200, response.text
        return response.json().get("items", response.json())

    return get
