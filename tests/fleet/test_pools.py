"""Pools and hosts on their pages, in the API and as CSV."""

import csv
from dataclasses import replace
from datetime import timedelta

import pytest

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.fleet.queries.history import pool_history
from hud.fleet.queries.metric_rows import metrics_row
from hud.fleet.queries.pools import pools_overview
from hud.lanes.queries.job_metrics import job_metrics
from hud.simulator.formats import job_log
from tests.fleet.histories import FOUR_GPUS, ONE_GPU, add_job, add_run, at
from tests.support.clock import ago
from tests.support.pages import text_of

API = "/api/v1/repos/example/torch"
PAGES = "/repos/example/torch"


def rows_of(response):
    return list(csv.DictReader(response.text.splitlines()))


def rocminfo(driver, uuid="GPU-XX"):
    return job_log(f"ROCk module version {driver} is loaded\n  Name:   gfx90a\n  Uuid:   {uuid}\n  Device Type:   GPU")


@pytest.fixture
def history(world):
    first = add_run(world, 1)
    second = add_run(world, 23)
    add_job(world, first, shard=(1, 2), queue=2, log=rocminfo("6.10.5"))
    add_job(world, first, shard=(2, 2), queue=4, host="host-b", conclusion="failure")
    add_job(world, second, queue=30, test=115, log=rocminfo("6.12.12"))  # From 23:30 to 01:30.
    add_job(world, add_run(world, 24, "periodic"), queue=10, pull=13, test=45, host="host-b")
    add_job(world, add_run(world, 49, "periodic"), pool=FOUR_GPUS, host="host-c", queue=60)
    add_job(world, add_run(world, 50), queue=300, seconds=-3600)
    pull = world.add_pull(at(51))
    add_job(world, world.add_run(pull.head, pull=pull, workflow="rocm"), pool=FOUR_GPUS, host="host-c")
    now = world.add_run(world.add_commit(ago(minutes=45)), workflow="rocm")
    add_job(world, now, pool=FOUR_GPUS, shard=(1, 2), status="queued", host=None)
    add_job(world, now, pool=FOUR_GPUS, shard=(2, 2), status="in_progress", host="host-c")


def test_the_pools_page_lists_timeouts_and_says_when_its_time_ends(world, sync, client):
    run = world.add_run(world.add_commit(ago(days=5)))
    notice = "The job has exceeded the maximum execution time of 1h0m0s"
    world.add_job(run, "stuck", conclusion="cancelled", seconds=3600, annotations=[notice])
    world.add_job(run, "wrong", conclusion="failure")
    sync()
    text = text_of(client.get(f"{PAGES}/pools"))
    assert ("1 job timed out" in text, "ci / stuck" in text, "wrong" in text) == (True, True, False)
    assert f"Data ends on {run.commit.at.day} {run.commit.at:%b %Y}." in text


def test_the_daily_rollups_give_the_shared_metrics_for_any_selection(history, sync):
    # A day's rollups are made when one of its jobs ends, so the unfinished ones must be of the last day.
    whole = Selection(sync(), at(-30), Job.objects.latest("created_at").created_at + timedelta(seconds=1))
    for fields in (
        {},
        {"since": at(23), "until": at(50, 1)},
        {"since": at(0), "until": at(24)},
        {"since": at(1, 1), "until": at(24, 1)},
        {"branch": "main"},
        {"workflows": ["periodic"], "config": "default"},
        {"gpu": "mi300"},
    ):
        selection = replace(whole, **fields)
        assert pools_overview(selection).total == metrics_row(job_metrics(selection))

    def peaks(since):
        history = pool_history(replace(whole, since=since, pool=ONE_GPU))
        return [(row.hour, row.most_at_once) for row in history.hours if row.most_at_once]

    # A first day that is cut takes its whole hours from the stored rollup.
    later = [(at(23), 1), (at(24), 2), (at(25), 2)]
    assert peaks(at(2, 3)) == [(at(2), 1), *later]
    assert peaks(at(2, 15)) == peaks(at(23, 45)) == later


def test_a_pool_in_the_api_as_csv_and_on_its_pages(history, sync, client):
    sync()
    four, one = client.get(f"{API}/pools").json()["items"]
    expected = {"jobs": 4, "skipped_jobs": 1, "failure_rate": 0.25, "gpu_hours": 5, "setup_median_seconds": 120}
    expected |= {"queue_median_seconds": 7 * 60, "queue_p90_seconds": 24 * 60, "pull_p90_seconds": 10 * 60}
    assert {name: one["figures"][name] for name in expected} == expected
    assert (one["name"], one["most_at_once"], one["now"]["queued"]) == (ONE_GPU, 2, 0)
    assert (four["now"]["queued"], four["now"]["running"]) == (1, 1)
    assert 45 * 60 <= four["now"]["longest_wait_seconds"] < 24 * 3600
    row = rows_of(client.get(f"{PAGES}/pools.csv"))[1]
    assert {name: float(row[name]) for name in expected} == expected

    pool = client.get(f"{API}/pools/history", {"name": ONE_GPU}).json()
    assert [(day["figures"]["jobs"], day["figures"]["gpu_hours"]) for day in pool["days"]] == [
        (3, 4),
        (1, 1),
        (0, None),
    ]
    assert [hour["most_at_once"] for hour in pool["hours"]] == [2, 2, *[0] * 20, 1, 2, 2]
    assert sorted((item["value"], item["jobs"]) for item in pool["versions"]) == [("6.10.5", 1), ("6.12.12", 1)]
    ran = rows_of(client.get(f"{PAGES}/pool.csv", {"name": ONE_GPU, "table": "timeline"}))
    assert [(row["host"], row["state"]) for row in ran][1:3] == [("host-a", "passed"), ("host-b", "failed")]
    assert len(ran) == client.get(f"{API}/pools/timeline", {"name": ONE_GPU}).json()["count"] == 4
    total = client.get(f"{API}/hosts/history", {"name": "host-a"}).json()["total"]
    assert (total["jobs"], total["gpu_hours"], total["queue_median_seconds"]) == (2, 3, 16 * 60)

    assert "1 job is queued now, for" in text_of(client.get(f"{PAGES}/pools"))
    page = text_of(client.get(f"{PAGES}/pool", {"name": ONE_GPU}))
    assert "median 7 min, p90 24 min." in page
    assert "1 job ends before it starts, and is left out." in page
    week = {"until": f"{at(0):%Y-%m-%d}", "days": 1, "workflow": "rocm", "branch": "main"}
    assert "Jobs 3 Queue, median4 min" in text_of(client.get(f"{PAGES}/pools", week))
    assert client.get(f"{PAGES}/pool", {"name": "no such pool"}).status_code == 404
    assert client.get(f"{PAGES}/pool.csv", {"name": ONE_GPU, "table": "x"}).status_code == 400


def test_silent_and_slow_hosts_are_named_even_behind_pods(world, sync, client):
    uuid = "GPU-00000000000000aa"
    for hours in range(8):
        pod = f"{ONE_GPU}-bcdfg-runner-bcdf{'bcdfghjk'[hours]}"
        add_job(world, add_run(world, hours), host=pod, test=60, log=rocminfo("6.10.5", uuid))
        add_job(world, add_run(world, hours + 0.5), host="steady" if hours < 2 else "gone", test=40)
    run = add_run(world, 60)
    for shard in range(1, 17):
        add_job(world, run, shard=(shard, 16), host="steady")
    sync()
    hosts = {host["name"]: host for host in client.get(f"{API}/hosts").json()["items"]}
    assert {name: (host["silent"], host["slow"]) for name, host in hosts.items()} == {
        uuid: (True, True),
        "gone": (True, False),
        "steady": (False, False),
    }
    assert [hosts[uuid][name] for name in ("pace", "slower_jobs", "jobs_missed", "driver")] == [1.5, 8, 16, "6.10.5"]
    assert hosts["gone"]["gpu_hours"] == 4.5
    assert hosts["gone"]["present_state"] == "silent"
    assert "gone !silent" in text_of(client.get(f"{PAGES}/host", {"name": "gone"}))
    assert f"Slow: {uuid}." in text_of(client.get(f"{PAGES}/hosts"))
    assert "1.50\N{MULTIPLICATION SIGN} as long as on peers" in text_of(client.get(f"{PAGES}/host", {"name": uuid}))
    assert client.get(f"{API}/hosts/timeline", {"name": uuid}).json()["count"] == 8


def test_a_repository_without_gpus_sees_nothing_of_them(world, sync, client):
    world.add_job(add_run(world, 1, "ci"))
    sync()
    for page in ("pools", "pool?name=ubuntu-latest", "hosts", "host?name=sim-runner-01", "compare"):
        text = text_of(client.get(f"{PAGES}/{page}")).replace("GPU HUD", "")
        assert ("GPU" in text, "Image pull" in text) == (False, False), page
