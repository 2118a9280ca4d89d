import io
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
import requests

from hud.simulator.formats import Case, job_log, junit_xml, zip_archive
from hud.simulator.github import LocalGitHub
from hud.simulator.world import Step, Store, World

START = datetime(2026, 3, 2, 12, tzinfo=UTC)
TOKEN = {"Authorization": "Bearer simulated-token"}


def minutes(count):
    return START + timedelta(minutes=count)


@pytest.fixture
def world():
    return World()


@pytest.fixture
def github(world):
    with LocalGitHub(world, clock=lambda: minutes(600)) as server:
        yield server


@pytest.fixture
def get(github):
    with requests.Session() as session:
        session.trust_env = False

        def fetch(path, headers=TOKEN, **query):
            url = path if path.startswith("http") else f"{github.url}/repos/Example/Torch{path}"
            return session.get(url, params=query, headers=headers, timeout=10)

        yield fetch


def test_a_job_and_its_run_follow_the_clock(world, github, get):
    run = world.add_run(world.add_commit(START))
    steps = [Step("Pull", 60), Step("Test", 240, "failure")]
    world.add_job(run, conclusion="failure", started_at=minutes(5), steps=steps)
    seen = []
    for minute in (1, 7, 11):
        github.clock = lambda minute=minute: minutes(minute)
        listed = get(f"/actions/runs/{run.id}").json()
        [job] = get(f"/actions/runs/{run.id}/jobs").json()["jobs"]
        seen.append((listed["status"], listed["updated_at"], job["conclusion"], [s["status"] for s in job["steps"]]))
    assert seen == [
        ("queued", "2026-03-02T12:00:00Z", None, []),
        ("in_progress", "2026-03-02T12:05:00Z", None, ["completed", "in_progress"]),
        ("completed", "2026-03-02T12:10:00Z", "failure", ["completed", "completed"]),
    ]
    github.clock = lambda: minutes(-1)
    assert get(f"/actions/runs/{run.id}").status_code == 404
    assert get("/commits").status_code == 409


def test_a_partial_rerun_copies_untouched_jobs_with_their_old_times(world, get):
    run = world.add_run(world.add_commit(START))
    passed = world.add_job(run, "a")
    failed = world.add_job(run, "b", conclusion="failure")
    world.rerun(run, [failed], minutes(30))
    copy, repeat = get(f"/actions/runs/{run.id}/jobs").json()["jobs"]
    assert copy["id"] != passed.id
    assert (copy["created_at"], copy["started_at"]) == ("2026-03-02T12:30:00Z", "2026-03-02T12:00:00Z")
    assert (repeat["run_attempt"], repeat["started_at"]) == (2, "2026-03-02T12:30:00Z")
    assert get(f"/actions/runs/{run.id}/jobs", filter="all").json()["total_count"] == 4


def test_filtered_listings_stop_at_a_thousand_runs(world, get):
    commit = world.add_commit(START)
    runs = [world.add_run(commit, at=START + timedelta(seconds=second)) for second in range(1050)]
    reply = get("/actions/runs", created="2026-03-02..2026-03-02", per_page=100)
    assert reply.json()["total_count"] == 1050
    assert f"/repositories/{world.id}/" in reply.links["next"]["url"]
    last = get(reply.links["last"]["url"])
    assert last.json()["workflow_runs"][-1]["id"] == runs[50].id
    assert "next" not in last.links


def test_only_open_pull_requests_from_the_same_repository_are_named_on_runs(world, get):
    local = world.add_pull(START)
    forked = world.add_pull(START, fork="sim-dev-02/torch", branch="main")
    runs = [
        world.add_run(local.head, pull=local),
        world.add_run(local.head, pull=local, branch=f"ciflow/rocm/{local.number}"),
        world.add_run(forked.head, pull=forked),
    ]
    newer = world.push(local, minutes(5))
    named = [get(f"/actions/runs/{run.id}").json()["pull_requests"] for run in runs]
    assert [[pull["head"]["sha"] for pull in pulls] for pulls in named] == [[newer.sha], [], []]
    assert [pull["number"] for pull in get("/pulls", head="sim-dev-02:main").json()] == [forked.number]


def test_compare_finds_the_merge_base(world, get):
    base = world.add_commit(START)
    pull = world.add_pull(minutes(1), files=["a.py"])
    world.add_commit(minutes(2))
    compared = get(f"/compare/main...{pull.head.sha}").json()
    assert (compared["merge_base_commit"]["sha"], compared["status"]) == (base.sha, "diverged")
    assert [file["filename"] for file in compared["files"]] == ["a.py"]


def test_downloads_redirect_to_storage_that_refuses_the_token(world, get):
    run = world.add_run(world.add_commit(START))
    job = world.add_job(run, log=lambda: job_log("boom", exit_code=1))
    expired = world.add_job(run, log=b"old", log_expired=True)
    reply = get(f"/actions/jobs/{job.id}/logs")
    assert b"Z boom\n" in reply.content
    assert get(reply.url).status_code == 400
    assert get(f"/actions/jobs/{expired.id}/logs").status_code == 410


def test_s3_holds_copies_without_the_attempt_in_their_names(world, github, get):
    run = world.add_run(world.add_commit(START))
    job = world.add_job(run, log=b"text", store=Store.BOTH)
    report = zip_archive({"a.xml": junit_xml([Case("a.py::T::test_x")])})
    world.add_artifact(run, "test-reports-runattempt1-x.zip", report, store=Store.BOTH)
    key = f"example/torch/{run.id}/1/artifact/test-reports-x.zip"
    assert f"<Key>{key}</Key>" in get(f"{github.s3_url}/artifacts/", {}, prefix=f"example/torch/{run.id}/").text
    archive = zipfile.ZipFile(io.BytesIO(get(f"{github.s3_url}/artifacts/{key}", {}).content))
    assert b'classname="T" name="test_x" file="a.py"' in archive.read("a.xml")
    assert get(f"{github.s3_url}/logs/log/{job.id}", {}).content == b"text"


def test_unchanged_replies_are_free_and_a_spent_budget_returns_after_an_hour(github, get):
    github.budget.limit = 2
    etag = get("").headers["ETag"]
    assert get("", {**TOKEN, "If-None-Match": etag}).status_code == 304
    assert [get("").status_code for _ in range(2)] == [200, 403]
    assert [entry.counted for entry in github.requests] == [True, False, True, False]
    github.clock = lambda: minutes(660)
    assert get("").headers["x-ratelimit-remaining"] == "1"


def test_a_private_repository_needs_the_right_token(world, get):
    world.private = True
    assert [get("", headers).status_code for headers in (TOKEN, {}, {"Authorization": "Bearer x"})] == [200, 404, 401]


def test_scripted_faults_strike_in_order_and_then_stop(github, get):
    for fault in ("bad_gateway", "secondary_limit", "dropped", "truncated"):
        github.fail("repo", fault)
    assert get("").status_code == 502
    assert get("").headers["Retry-After"] == "1"
    with pytest.raises(requests.ConnectionError):
        get("")
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        get("")
    assert get("").json()["full_name"] == "example/torch"


def test_refs_are_created_moved_and_deleted_with_githubs_refusals(world, github, get):
    first, second = (world.add_commit(minutes(count)) for count in (1, 2))

    def send(method, path, **body):
        with requests.Session() as session:
            session.trust_env = False
            url = f"{github.url}/repos/example/torch/git/refs{path}"
            return session.request(method, url, json=body, headers=TOKEN, timeout=10).status_code

    assert [send("POST", "", ref="refs/tags/try/1", sha=second.sha) for _ in range(2)] == [201, 422]
    assert send("POST", "", ref="refs/heads/try", sha="0" * 40) == 422
    assert [send("PATCH", "/tags/try/1", sha=first.sha, force=force) for force in (False, True)] == [422, 200]
    assert get("/commits/try/1").json()["sha"] == first.sha
    assert [ref["ref"] for ref in get("/git/matching-refs/tags/tr").json()] == ["refs/tags/try/1"]
    assert [send("DELETE", "/tags/try/1") for _ in range(2)] == [204, 422]
    assert get("/git/ref/tags/try/1").status_code == 404
