import csv

import pytest

from hud.ci.queries.selections import Selection
from hud.lanes.models import LaneChange, LaneRun, LaneSample
from hud.lanes.queries.job_metrics import job_metrics, time_to_result
from hud.simulator.formats import job_log
from hud.triage.services.changes import request_reanalysis
from tests.lanes.helpers import API, OLD_POOL, PAGES, POOL, add_timed_shard, charts_of, has, lane_id, minutes
from tests.support.clock import ago
from tests.support.histories import add_shard, trunk_run
from tests.support.pages import text_of
from tests.support.work import drain


def test_each_figure_of_a_small_history(history, sync, api, client):
    repository = sync()
    tests, build = api("lanes")
    has(
        tests, runs=6, passed_jobs=8, failed_jobs=1, pass_rate=8 / 9, result_seconds=75 * 60, result_p90_seconds=80 * 60
    )
    has(tests, longest_seconds=61 * 60, tests=3, gpu_hours=(3 * 132 + 3 * 368) / 60, pool=POOL, shards=2)
    has(tests, trend=56 / 66 - 1, limit_seconds=21600, limit_assumed=True, limit_share=56 / 360, near_limit=False)
    has(build, result_seconds=600, tests=None, gpu_hours=None, pass_rate=1)
    has(*api("configs"), config="default", gpu="mi200", lanes=1, runs=6, result_seconds=75 * 60)
    assert [day["pass_rate"] for day in api(f"lanes/{lane_id()}/days")] == [1, 1, 1, 1, 0.5, 1]
    has(api(f"lanes/{lane_id()}/runs")[0], run_id=history[-1].id, mean_seconds=46 * 60, gpu_seconds=368 * 60)

    selection = Selection.latest(repository, lanes=[lane_id()])
    has(tests, result_seconds=time_to_result(selection).median, gpu_hours=job_metrics(selection).gpu_hours)

    page = client.get(f"{PAGES}/lane", {"id": lane_id()})
    assert "89% of jobs passed · 1 h 15 min from commit to result" in text_of(page)
    assert f"compare?change={history[3].id}" in page.text
    times, passes, counts = charts_of(page)
    assert [trace["y"] for trace in times["data"]] == [[70] * 3 + [80] * 3, [56] * 3 + [66] * 3, []]
    assert passes["data"][0]["y"] == [100, 100, 100, 100, 50, 100]
    for chart in (times, passes, counts, *charts_of(client.get(f"{PAGES}/lanes"))):
        (note,) = chart["layout"]["annotations"]
        assert (note["text"], note["x"]) == ("shards, pool", f"{ago(days=3):%Y-%m-%d %H:%M}")
        assert "shards 1 → 2" in note["hovertext"]
        assert f"{OLD_POOL} → {POOL}" in note["hovertext"]

    timings = [
        (item["name"], item["before_seconds"], item["seconds"], item["slower"])
        for item in api(f"lanes/{lane_id()}/timings")
    ]
    assert timings[:3] == [("b.py", 1200, 2400, True), ("a.py", 1800, 1800, False), ("c.py", 600, 600, False)]
    assert timings[3] == ("b.py::B::test_b", 1200, 2400, True)


def test_filters_choose_the_runs(history, sync, api, client):
    sync()
    assert [len(api("lanes", **query)) for query in ({"gpu": "MI200"}, {"workflow": "x"}, {"branch": "x"})] == [1, 0, 0]
    early = client.get(f"{PAGES}/lanes", {"until": ago(days=5).date(), "days": 7, "workflow": "rocm"})
    assert "100% of jobs passed" in text_of(early)
    assert ", 1 h 20 min." in text_of(early)


def test_each_csv_holds_what_the_api_gives(history, sync, api, client):
    sync()
    tables = {"lanes/lanes": "lanes", "lanes/configs": "configs", "lanes/days": "configs/days"}
    tables |= {f"lane/{name}": f"lanes/{lane_id()}/{name}" for name in ("runs", "days", "changes", "timings")}
    for file, route in tables.items():
        rows = list(csv.DictReader(client.get(f"{PAGES}/{file}.csv", {"id": lane_id()}).text.splitlines()))
        assert [set(row) for row in rows] == [set(item) for item in api(route)] != []
        for row, item in zip(rows, api(route), strict=True):
            for name, value in item.items():
                if type(value) in (int, float):
                    assert float(row[name]) == pytest.approx(value, abs=1e-4)
                elif value is None:
                    assert row[name] == ""
    assert client.get(f"{PAGES}/lane", {"id": "x"}).status_code == 404
    assert client.get(f"{API}/lanes/{10**30}/runs").status_code == 404


def test_a_job_that_ends_before_it_starts_is_counted_and_changes_no_figure(history, world, sync, api, client):
    run = trunk_run(world, workflow="rocm")
    add_shard(world, run, 1, 2, pool=POOL, started_at=run.created_at + minutes(30), seconds=-600, conclusion="failure")
    add_timed_shard(world, run, 2, 2, {"a.py::A::test_a": 9})
    sync()
    has(api("lanes")[0], skipped_jobs=1, failed_jobs=1, result_seconds=75 * 60, longest_seconds=61 * 60, tests=3)
    has(api("lanes")[0], gpu_hours=25 + 1)
    for url in (f"{PAGES}/lanes", f"{PAGES}/lane?id={lane_id()}", f"/example/torch/run/{run.id}"):
        assert "1 job ends before it starts, and is left out." in text_of(client.get(url))
    has(api(f"runs/{run.id}/shards"), skipped_jobs=1, seconds=15 * 60)
    assert api(f"lanes/{lane_id()}/plan")["runs"] == 3


def test_a_run_that_lacks_a_shard_or_was_cancelled_gives_no_duration(world, sync, api):
    add_timed_shard(world, trunk_run(world, 5), 1, 2, {"a.py::A::test_a": 9})
    add_shard(world, trunk_run(world, 4), 1, 1, conclusion="cancelled")
    sync()
    has(*api("lanes"), runs=2, pass_rate=1, longest_seconds=None, tests=None)


@pytest.mark.parametrize(
    ("evidence", "later", "limit", "near"),
    [
        ({"annotations": ["The job has exceeded the maximum execution time of 60 minutes."]}, 50, 60, True),
        ({"annotations": ["The job has exceeded the maximum execution time of 1h0m0s"]}, 40, 60, False),
        ({"annotations": ["The job has exceeded the maximum execution time of 1h0m0s"]}, 100, 360, False),
        ({"log": job_log("##[error]The action 'Test' has timed out after 61 minutes.")}, 55, 61, True),
    ],
)
def test_the_time_limit_is_learned_from_a_job_that_ran_into_it(world, sync, api, client, evidence, later, limit, near):
    conclusion = "failure" if "log" in evidence else "cancelled"
    add_shard(world, trunk_run(world, 20), 1, 1, seconds=61 * 60, conclusion=conclusion, **evidence)
    add_shard(world, trunk_run(world, 10), 1, 1, seconds=later * 60)
    sync()
    has(*api("lanes"), limit_seconds=limit * 60, limit_share=later / limit, near_limit=near, timeouts=1)
    assert ("1 of 1 lane is near its time limit" in text_of(client.get(f"{PAGES}/lanes"))) == near


def test_a_test_that_joins_the_slowest_got_slower_unless_it_is_new(world, sync, api, monkeypatch):
    monkeypatch.setattr("hud.lanes.services.samples.SLOWEST_TESTS", 3)
    before = {"a.py::A::test_steady": 9, "a.py::A::test_b": 2, "a.py::A::test_c": 2, "a.py::A::test_risen": 1}
    for days in (4, 3, 2, 1):
        now = {"a.py::A::test_risen": 8, "a.py::A::test_new": 7} if days < 3 else {}
        add_timed_shard(world, trunk_run(world, 24 * days), 1, 1, before | now)
    sync()
    tests = {item["name"][9:]: item for item in api(f"lanes/{lane_id()}/timings") if item["kind"] == "test"}
    has(tests["test_risen"], slower=True, before_seconds=120, before_is_ceiling=True, seconds=480)
    has(tests["test_new"], slower=False, before_seconds=None)
    has(tests["test_steady"], slower=False, before_seconds=540)


def test_the_rollups_are_rebuilt_as_they_were(history, sync):
    def stored():
        runs = [{**row, "id": 0} for row in LaneRun.objects.order_by("run", "lane").values()]
        return runs, sorted(LaneSample.objects.values_list("shards")), sorted(LaneChange.objects.values_list("new"))

    repository = sync()
    first = stored()
    LaneRun.objects.filter(run__in=[run.id for run in history[2:4]]).delete()
    LaneChange.objects.all().delete()
    request_reanalysis(repository)
    drain()
    assert stored() == first
