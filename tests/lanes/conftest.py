"""A history small enough to compute on paper. Every time is in minutes."""

import pytest

from hud.simulator.world import Step
from tests.lanes.helpers import API, OLD_POOL, add_timed_shard
from tests.support.clock import ago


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
