"""Cases in which pages contradicted one another, or a link lost the reader's selection."""

import csv
import html
import re

import pytest

from hud.ci.models import Job, Lane
from hud.triage.services.changes import jobs_changed
from tests.support.pages import headline_of, text_of
from tests.support.scenes import FLAKE, RETRIED, A, B, Error, Scene, sha
from tests.support.work import drain

PAGES = "/repos/example/torch/"
API = "/api/v1/repos/example/torch/"


@pytest.fixture
def scene(db, github):
    return Scene()


def follow(client, response, text):
    [url] = set(re.findall(rf'<a [^>]*href="([^"]*)"[^>]*>\s*{re.escape(text)}\s*</a>', response.text))
    return client.get(html.unescape(url))


def test_a_day_that_is_cut_in_two_gives_one_count_in_the_list_on_the_page_and_in_the_strip(client, scene):
    scene.hours_apart = 4
    scene.trunk(".......F.F.", RETRIED)
    drain()
    listed = client.get(f"{PAGES}flaky?days=1&gpu=mi200")
    opened = follow(client, listed, A)

    assert "2 of 7" in text_of(listed)
    assert "Flaked in 2 of 7 runs." in text_of(opened)
    assert (opened.context["bar"].selection.gpu, opened.context["bar"].selection.days) == ("mi200", 1)
    assert [len(runs) for _, runs, _ in opened.context["strips"]] == [7]


def test_triage_and_the_list_of_tests_agree_on_what_is_flaky_and_what_it_cost(client, scene):
    other = Error(B, "ConnectionResetError")
    scene.trunk(".F..F..F.", FLAKE)
    scene.trunk(".F..F..F.", FLAKE, lane="mi300", gpu="mi300")
    scene.trunk("..F..F...", other, lane="inductor", gpu="mi300")
    scene.trunk("...F.....", other, lane="distributed")
    drain()
    triage = client.get(f"{PAGES}?gpu=mi200")
    tests = follow(client, triage, "1 flaky test in all")

    assert len(scene.incidents(gpu="mi200", kind="flaky")) == 2
    assert [(row.summary.tests, row.cost.gpu_hours) for row in triage.context["flaky"]] == [([A], 6)]
    assert [(row.test, row.assessment.gpu_hours) for row in tests.context["tests"].rows] == [(A, 6)]


def test_triage_and_the_grid_count_the_same_lanes(client, scene):
    scene.trunk(".FF")
    scene.trunk("...", lane="distributed")
    scene.trunk("...", lane="build", gpu=None, report=None)
    scene.trunk("...", lane="mi300", gpu="mi300")
    Lane.objects.filter(config="build").update(config=None)
    drain()
    for url in (f"{PAGES}?gpu=mi200", "/hud/example/torch/main?gpu=mi200"):
        assert "1 of 3 lanes" in headline_of(client.get(url))


def test_until_gives_the_headlines_of_that_day(client, scene):
    scene.hours_apart = 12
    scene.trunk(".FFF....")
    drain()
    then = client.get(f"{PAGES}?until={scene.time(3).date()}")

    assert "is green" in headline_of(client.get(PAGES))
    assert f"As of 3 Mar 2026: MI200 on main has been red since {sha(1)[:7]}" in headline_of(then)
    assert then.context["open_count"] == 1
    for page in ("pools?", "pool?name=mi250.1&"):
        assert headline_of(client.get(f"{PAGES}{page}until={scene.time(3).date()}")).startswith("4 jobs asked for")


def test_all_its_jobs_keeps_the_branch_and_the_config(client, scene):
    scene.trunk("..", host="a")
    scene.trunk("...", lane="distributed", host="a")
    scene.pull(7, 1, host="a")
    drain()
    for page in ("pool?name=mi250.1", "host?name=a", f"lane?id={Lane.objects.get(config='default').pk}"):
        listed = follow(client, client.get(f"{PAGES}{page}&branch=main&config=default"), "All jobs")
        assert listed.context["jobs"].count == 2


def test_a_csv_file_has_the_order_of_its_table(client, scene):
    scene.trunk(".F.F.F.", FLAKE, host="a")
    scene.trunk(".F.F..", Error(B, "ConnectionResetError"), lane="distributed", host="b", pool="other")
    drain()
    for page, column, expected in (
        ("flaky?sort=failures", "test", [B, A]),
        ("hosts?sort=-name", "name", ["b", "a"]),
        ("pools?sort=jobs", "name", ["other", "mi250.1"]),
    ):
        download = follow(client, client.get(PAGES + page), "CSV")
        assert [row[column] for row in csv.DictReader(download.text.splitlines())] == expected


def test_a_machine_behind_pods_lists_its_jobs_by_any_of_its_cards(client, scene):
    default = scene.trunk("..", gpu_uuids=["GPU-a", "GPU-b"])
    [distributed] = scene.trunk(".", lane="distributed", gpu_uuids=["GPU-b"])
    scene.trunk("..", gpu_uuids=["GPU-c"])
    drain()
    page = client.get(f"{PAGES}host?name=GPU-a")

    assert [(row.config, row.figures.jobs) for row in page.context["configs"]] == [("default", 2), ("distributed", 1)]
    assert follow(client, page, "All jobs").context["jobs"].count == 3
    assert {job["id"] for job in client.get(f"{API}jobs?host=GPU-b").json()["items"]} == {*default, distributed}
    assert [job["id"] for job in client.get(f"{API}jobs?host=GPU-a&config=distributed").json()["items"]] == [
        distributed
    ]


def test_a_pool_shows_its_timeouts_and_the_jobs_that_started_after_the_newest_was_created(client, scene):
    timed_out = scene.run(0, Error(None, "Timed out", "timeout"), host="a", timed_out=True, completed_at=scene.time(1))
    late = scene.trunk("..", start=1, host="b")
    Job.objects.filter(id__in=late).update(started_at=scene.time(5), completed_at=scene.time(7))
    jobs_changed(scene.repository, late)
    drain()
    page = client.get(f"{PAGES}pool?name=mi250.1")

    assert "1 job timed out" in text_of(page)
    assert page.context["most_at_once"] == 2
    assert all(f"/job/{job}" in str(page.context["timeline"]) for job in late)
    assert {row["job"] for row in client.get(f"{API}pools/timeline?name=mi250.1").json()["items"]} == {timed_out, *late}


def test_the_api_includes_until_and_leaves_out_before(client, scene):
    scene.trunk("...", host="a")
    drain()
    newest = scene.time(2).isoformat()
    for times, expected in (({}, 3), ({"until": newest}, 3), ({"before": newest}, 2)):
        assert client.get(f"{API}hosts", times).json()["items"][0]["jobs"] == expected
        assert client.get(f"{API}jobs", times).json()["count"] == expected
    assert client.get(f"{API}jobs", {"until": newest, "before": newest}).status_code == 422


def test_a_bad_host_has_one_count_and_the_reason_says_which_days_it_covers(client, scene):
    scene.hours_apart = 6
    for position in range(12):
        scene.run(position, Error(None, f"Fault {'abcdefghijkl'[position]}", "other"), host="bad")
        scene.run(position, host="good")
    drain()
    page = client.get(f"{PAGES}host?name=bad&days=1")

    assert "5 of 5 jobs failed" in headline_of(page)
    assert re.search(r"Failed 12 of 12 comparable jobs \(\d\.\d expected\), 2\N{EN DASH}4 Mar", text_of(page))
    assert page.context["jobs"].count == follow(client, page, "5 of 5").context["jobs"].count == 5
