"""The lists of tests, hosts and incidents, as pages and the API get them."""

import pytest

from hud.triage.queries.test_runs import runs_of_test
from hud.triage.queries.test_states import states_of_test
from ingest.records.results import Outcome
from tests.support.scenes import FLAKE, FULL_DISK, NAMES, RETRIED, A, B, C, Error, Scene, sha


@pytest.fixture
def get(client):
    return lambda route: client.get(f"/api/v1/repos/example/torch/{route}")


def test_tests_are_listed_once_for_each_family_with_the_failing_first(scene, get):
    scene.trunk(".F..F...", FLAKE)
    scene.trunk(".FFF", Error(C), lane="mi300", gpu="mi300", report=NAMES[1:])
    scene.pull(7, 7, FLAKE)
    scene.triage()
    pages = [get(f"tests?limit=2&offset={offset}").json() for offset in (0, 2, 4)]
    assert {page["count"] for page in pages} == {5}
    items = [item for page in pages for item in page["items"]]
    assert [(item["test"], item["gpu"], item["state"], item["runs"], item["failures"]) for item in items] == [
        (C, "mi300", "broken", 4, 3),
        (A, "mi200", "flaky", 9, 3),
        (B, "mi200", "healthy", 9, 0),
        (C, "mi200", "healthy", 9, 0),
        (B, "mi300", "healthy", 4, 0),
    ]
    assert (items[1]["flake_rate"], items[1]["gpu_hours"], items[1]["pulls"]) == (pytest.approx(1 / 3), 6, [7])
    assert [get(f"tests?{query}").json()["count"] for query in ("state=flaky", "state=healthy&gpu=mi300")] == [1, 1]


def test_the_window_is_the_14_days_before_the_newest_job_unless_one_is_given(db, get):
    scene = Scene(hours_apart=24)
    scene.trunk(".FFF." + "-" * 20 + ".", host="a")
    scene.triage()
    assert (get("incidents").json()["count"], get("hosts").json()["items"][0]["jobs"]) == (0, 1)
    assert get("tests?until=2026-03-05T12:00:00Z&state=broken").json()["count"] == 1
    [item] = get("incidents?since=2026-03-01").json()["items"]
    assert {
        name: item[name] for name in ("kind", "state", "tests", "hosts", "gpus", "first_seen", "suspect_commits")
    } == {
        "kind": "regression",
        "state": "resolved",
        "tests": [A],
        "hosts": ["a"],
        "gpus": ["mi200"],
        "first_seen": "2026-03-03T00:00:00Z",
        "suspect_commits": [sha(1)],
    }


def test_a_host_has_its_failures_against_the_expected_and_the_jobs_as_evidence(scene, get):
    scene.trunk("...", host="good")
    jobs = scene.trunk("FFF", FULL_DISK, gpu_uuids=["GPU-2", "GPU-1"])
    scene.triage()
    bad, good = get("hosts").json()["items"]
    assert (bad["name"], bad["state"], bad["jobs"], bad["failures"]) == ("GPU-1", "suspect", 3, 3)
    assert (bad["expected_failures"], bad["evidence_job_ids"], good["state"]) == (0.38, jobs[::-1], "healthy")


@pytest.mark.parametrize("query", ["since=soon", "since=2026-03-09&until=2026-03-01", "until=0001-01-01", "state=odd"])
def test_a_malformed_filter_is_refused(scene, get, query):
    assert get(f"tests?{query}").status_code == 422


@pytest.mark.parametrize("route", ["tests", "hosts", "pools", "incidents"])
def test_a_repository_without_jobs_has_empty_lists(scene, get, route):
    assert get(route).json() == {"items": [], "count": 0}


def test_a_tests_page_gets_daily_counts_and_every_run(db):
    scene = Scene(hours_apart=12)
    scene.trunk(".F.", RETRIED)
    scene.run(3, Error(kind="crash"), report=NAMES[1:])
    [summary] = states_of_test(scene.selection, A)
    assert [day[1:] for day in summary.days[-3:]] == [(0, 0, 0), (2, 1, 1), (2, 1, 0)]
    assert [(run.outcome, run.seconds) for run in runs_of_test(scene.selection, A)] == [
        (Outcome.FAILED, None),
        (Outcome.PASSED, 1.5),
        (Outcome.FLAKY, 1.5),
        (Outcome.PASSED, 1.5),
    ]
