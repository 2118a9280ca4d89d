"""A move from two GPUs to one, with twice the shards, as its author looks at it."""

import csv

import pytest

from hud.fleet.queries.comparison_sides import parse_sides
from hud.simulator.formats import Case
from tests.fleet.histories import ONE_GPU, TWO_GPUS, add_job, add_run, at
from tests.support.histories import add_report
from tests.support.pages import links_in, text_of

API = "/api/v1/repos/example/torch"
PAGES = "/repos/example/torch"
PLAIN, NEEDY, GONE = (f"test_nn.py::TestNN::test_{name}" for name in ("add", "two_gpus", "removed"))


@pytest.fixture
def move(world):
    """Before, a run takes 120 to 130 minutes and holds two GPUs for two hours. After, 60 to 65, and two for 59."""
    for step in range(6):
        job = add_job(world, add_run(world, 8 * step), pool=TWO_GPUS, queue=2 * step, pull=8, test=110)
        if step == 5:
            add_report(world, job, PLAIN, NEEDY, GONE)
    for step in range(6):
        run = add_run(world, 48 + 8 * step)
        jobs = [add_job(world, run, shard=(shard, 2), queue=1 + step, pull=1, test=56) for shard in (1, 2)]
        # The first run lacks one report, so its tests prove nothing.
        if step < 2:
            add_report(world, jobs[0], Case(NEEDY, "skipped"))
        if step == 1:
            add_report(world, jobs[1], PLAIN)
    add_job(world, add_run(world, 50, "lint"), pool="ubuntu-latest")


def test_the_author_reaches_one_page_that_says_whether_it_paid_off(move, sync, client):
    sync()
    [link] = [link for link in links_in(client.get(f"{PAGES}/pools").text) if "change=" in link]
    page = text_of(client.get(link))
    assert (
        "The change paid off: time to result down 50% (2 h 05 min to 1 h 02 min) and GPU-hours per run down 51% "
        "(4.0 to 2.0), with no clear difference in failure rate; however, 2 tests no longer run."
    ) in page
    assert ": 2 (Before), 1 (After)" in page

    query = link.partition("?")[2]
    by_measure = {item["measure"]: item for item in client.get(f"{API}/comparison?{query}").json()["differences"]}
    assert by_measure["result_seconds"]["a"] == {"value": 125 * 60, "runs": 6, "low": 120 * 60, "high": 130 * 60}
    assert by_measure["result_seconds"]["change"]["low"] == pytest.approx((-62.5 - (5**2 + 2.5**2) ** 0.5) * 60)
    assert [by_measure[name]["change"]["value"] for name in ("queue_seconds", "pull_seconds")] == [-90, -7 * 60]
    assert [by_measure[name]["outcome"] for name in ("queue_seconds", "pull_seconds")] == ["unclear", "better"]
    row = next(csv.DictReader(client.get(f"{PAGES}/compare.csv?{query}").text.splitlines()))
    assert (row["measure"], float(row["b_value"]), row["outcome"]) == ("result_seconds", 62.5 * 60, "better")
    lost = [
        {"side": "a", "test": GONE, "on_other_side": "absent"},
        {"side": "a", "test": NEEDY, "on_other_side": "skipped"},
    ]
    assert client.get(f"{API}/comparison/tests?{query}").json()["items"] == lost
    assert list(csv.DictReader(client.get(f"{PAGES}/compare-tests.csv?{query}").text.splitlines())) == lost
    [change] = client.get(f"{API}/changes").json()["items"]
    assert {(item["old"], item["new"]) for item in change["moves"]} == {(TWO_GPUS, ONE_GPU), ("1", "2")}


@pytest.mark.slow
def test_pools_periods_branches_and_a_pull_request(move, world, sync, client):
    pull = world.add_pull(at(95))
    add_job(world, world.add_run(pull.head, pull=pull, workflow="rocm"), conclusion="failure")
    release = world.add_commit(at(96), branch="release/2.9")
    add_job(world, world.add_run(release, branch="release/2.9", workflow="rocm"), queue=9, seconds=-60)
    sync()

    def compared(**query):
        assert client.get(f"{PAGES}/compare", query).status_code == 200
        return client.get(f"{API}/comparison", query).json()

    assert compared(a_pool=ONE_GPU, b_pool=TWO_GPUS)["summary"].startswith(f"{TWO_GPUS} does worse than {ONE_GPU}:")
    periods = compared(a_since=f"{at(0):%Y-%m-%d}", a_until=f"{at(24):%Y-%m-%d}", branch="main")
    assert periods["summary"].startswith("The later period does better than the earlier period: time to result down")
    assert (periods["a"]["runs"], periods["b"]["runs"], periods["workflows_left_out"]) == (6, 6, ["lint"])
    against_trunk = compared(b_pr=f"#{pull.number}")
    assert against_trunk["summary"].startswith(
        f"Too few runs to compare #{pull.number} with main: #1 has 1 and main has 12"
    )
    assert against_trunk["b"]["tests_only_here"] is None
    branches = compared(a_branch="main", b_branch="release/2.9")
    assert (branches["skipped_jobs"], {item["b"] for item in branches["differences"]}) == (1, {None})
    assert not compared(a_pool="ubuntu-latest", b_pool=ONE_GPU)["same_work"]


def test_what_is_typed_is_understood_or_refused_by_name(sync, client):
    repository = sync()
    spellings = ("2026-03-16", " 2026-03-16 00:00 UTC", "2026-03-16t00:00:00z", "2026-03-16T02:00:00 02:00")
    sinces = {parse_sides(repository, {"a_since": text}).a.since.isoformat() for text in spellings}
    assert sinces == {"2026-03-16T00:00:00+00:00"}
    for query, message in (
        ({"a_since": "16/03/2026"}, "a_since must be a date"),
        ({"b_until": "9999-12-31"}, "b_until must be a date"),
        ({"b_since": "2026-03-17", "b_until": "2026-03-16"}, "b_since must be earlier"),
        ({"b_pr": "9" * 12}, "b_pr must be a number"),
        ({"a_pr": "https://github.com/example/torch/pull/77/files"}, "No run of pull request #77"),
        ({"change": "5"}, "No change of pool"),
    ):
        for url, status in ((f"{PAGES}/compare", 400), (f"{PAGES}/compare.csv", 400), (f"{API}/comparison", 422)):
            response = client.get(url, query)
            assert (response.status_code, message in response.text) == (status, True), (url, query)
    assert "No run fits either side" in text_of(client.get(f"{PAGES}/compare"))
