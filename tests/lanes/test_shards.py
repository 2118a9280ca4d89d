import csv

import pytest
import yaml

from hud.lanes.analysis.shards.matrix import matrix_block
from hud.simulator.world import Step
from tests.lanes.helpers import API, PAGES, POOL, add_timed_shard, charts_of, has, lane_id, minutes
from tests.support.clock import ago
from tests.support.histories import add_shard, trunk_run
from tests.support.pages import text_of


def test_the_timeline_of_a_run(history, world, sync, api, client):
    run = history[-1]
    world.add_job(run, "lint", seconds=300)
    build, _, slower, _ = run.jobs
    world.rerun(run, [slower], ago(hours=5))
    sync()
    shards = api(f"runs/{run.id}/shards")
    assert (shards["seconds"], shards["critical_path"]) == (70 * 60, [build.id, slower.id])
    spent = {"build": 10, "queue": 4, "setup": 2, "pull": 3, "test": 50, "teardown": 1}
    assert shards["critical_seconds"] == {part: 60 * count for part, count in spent.items()}
    has(*shards["balances"], longest_job=slower.id, mean_seconds=46 * 60, imbalance=10 / 46)
    has(api(f"runs/{run.id}/shards", attempt=2), seconds=56 * 60)
    assert client.get(f"{API}/runs/{run.id}/shards?attempt=3").status_code == 404

    page = client.get(f"/example/torch/run/{run.id}")
    assert "Took 1 h 10 min." in text_of(page)
    bars = {trace["name"]: list(zip(trace["base"], trace["x"], strict=True)) for trace in charts_of(page)[0]["data"]}
    assert (bars["build"], bars["pull"], bars["test"]) == ([(0, 10)], [(16, 3)] * 2, [(19, 30), (19, 50)])
    rows = list(csv.DictReader(client.get(f"/example/torch/run/{run.id}/shards.csv").text.splitlines()))
    assert [row["test_seconds"] for row in rows] == ["", "", "1800", "3000"]


def test_an_unfinished_run_is_drawn_up_to_now(world, sync, api):
    run = trunk_run(world, 1)
    add_timed_shard(world, run, 1, 2, {"a.py::A::test_a": 500})
    add_timed_shard(world, run, 2, 2, {"a.py::A::test_b": 1}, queue=500)
    sync()
    shards = api(f"runs/{run.id}/shards")
    assert (shards["finished"], shards["balances"]) == (False, [])
    running, waiting = shards["jobs"]
    assert running["pull_seconds"] == 180
    assert running["test_seconds"] >= 55 * 60
    assert waiting["queue_seconds"] >= 3600
    assert waiting["test_seconds"] is None


def test_steps_timed_by_a_clock_that_stepped_back_are_not_believed(world, sync, api):
    run = trunk_run(world)
    steps = [Step("Checkout", -3000), Step("Pull docker image", 3200), Step("Test", 400)]
    add_shard(world, run, 1, 1, seconds=600, steps=steps, started_at=run.created_at + minutes(1))
    sync()
    assert api(f"runs/{run.id}/shards")["critical_seconds"] == {"queue": 60, "test": 600}


@pytest.mark.slow
def test_the_plan_for_a_small_history(history, sync, api, client):
    """Files of 40, 30 and 10 minutes, 6 of set-up, a queue of 4, and two hosts with 4 GPUs."""
    sync()
    route = f"lanes/{lane_id()}/plan"
    plan = api(route)
    has(plan, runners=2, setup_seconds=360, runs=3, pool=POOL)
    assert [item["gpu_hours"] for item in plan["plans"]] == pytest.approx([4 * n / 60 for n in (86, 92, 98)], abs=1e-3)
    assert plan["best"]["shards"] == 2
    assert api(route, setup_minutes=200)["best"]["shards"] == 1
    assert api(route, target_minutes=500)["best"]["shards"] == 1
    # One runner takes the shards in turn, so their spread all but cancels out.
    walls = [item["wall_seconds"] / 60 for item in api(route, runners=1)["plans"]]
    assert walls == pytest.approx([90, 96, 102], rel=0.05)
    (check,) = plan["checks"]
    has(check, run_id=history[-1].id, wall_seconds=3600)
    assert abs(check["error"]) < 0.1

    page = client.get(f"{PAGES}/planner")
    assert "Keep 2 shards" in text_of(page)
    assert f'{{ config: "default", shard: 2, num_shards: 2, runner: "{POOL}" }}' in text_of(page)
    chosen = client.get(f"{PAGES}/planner?shards=3")
    assert "shard: 3, num_shards: 3" in text_of(chosen)
    assert '<input type="hidden" name="shards" value="3">' in chosen.text
    assert "No shard count finishes within 5 min" in text_of(client.get(f"{PAGES}/planner?target_minutes=5"))
    for name in ("plans", "checks"):
        rows = csv.DictReader(client.get(f"{PAGES}/planner/{name}.csv", {"id": lane_id()}).text.splitlines())
        assert [int(row["wall_seconds"]) for row in rows] == [item["wall_seconds"] for item in plan[name]]

    for wrong in ("runners=-1", "shards=1000", "setup_minutes=nan", "target_minutes=soon"):
        assert "The value is ignored." in text_of(client.get(f"{PAGES}/planner?{wrong}"))
        assert client.get(f"{API}/{route}?{wrong}").status_code == 422


def test_a_file_that_every_shard_runs_is_not_shared_out(world, sync, api):
    for hours in (9, 6):
        run = trunk_run(world, hours)
        for shard in (1, 2):
            add_timed_shard(world, run, shard, 2, {"smoke.py::S::test": 10, f"{shard}.py::T::test": 20})
    sync()
    plans = api(f"lanes/{lane_id()}/plan")["plans"]
    assert [plan["wall_seconds"] / 60 for plan in plans] == [6 + 10 + 40, 6 + 10 + 20]


def test_without_reports_the_planner_says_what_it_needs(world, sync, client):
    add_shard(world, trunk_run(world), 1, 1)
    sync()
    assert "has no measured file times" in text_of(client.get(f"{PAGES}/planner", {"id": lane_id()}))
    assert "upload its JUnit XML" in text_of(client.get(f"{PAGES}/planner"))
    assert client.get(f"{API}/lanes/{lane_id()}/plan").status_code == 404


def test_the_block_is_yaml_and_keeps_an_untrusted_name_as_text():
    config = 'a" }\n${{ secrets.TOKEN }}'
    block = matrix_block(2, config, POOL, ["module:rocm"])
    assert "${{" not in block
    entries = yaml.safe_load(yaml.safe_load(block)["test-matrix"])["include"]
    same = {"config": config, "num_shards": 2, "runner": POOL, "owners": ["module:rocm"]}
    assert entries == [same | {"shard": 1}, same | {"shard": 2}]
    assert yaml.safe_load(matrix_block(2, None, None))["strategy"]["matrix"]["shard"] == [1, 2]
