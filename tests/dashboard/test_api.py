import pytest

from hud.simulator.formats import Case, job_log
from tests.support.clock import ago
from tests.support.histories import MI200, add_report, add_shard, trunk_run

API = "/api/v1/repos/example/torch"
TEST = "test_nn.py::TestNN::test_a"


def test_a_job_has_the_fields_of_the_interface(world, sync, client):
    run = trunk_run(world, workflow="rocm")
    job = add_shard(world, run, 2, 6, conclusion="failure", seconds=90, log=job_log(f"FAILED {TEST} - KeyError: 'x'"))
    add_report(world, job, Case(TEST, "failed", message="KeyError: 'x'"), TEST + "2")
    sync()
    item = client.get(f"/api/v1/repos/Example/TORCH/jobs/{job.id}").json()
    expected = {
        "id": job.id,
        "run_id": run.id,
        "attempt": 1,
        "workflow": "rocm",
        "name": job.name,
        "sha": run.commit.sha,
        "branch": "main",
        "pr": None,
        "status": "completed",
        "conclusion": "failure",
        "config": "default",
        "shard": 2,
        "num_shards": 6,
        "pool": MI200,
        "host": "sim-runner-01",
        "gpu": "mi200",
        "utilization": None,
        "queue_seconds": 0,
        "duration_seconds": 90,
        "tests": {"passed": 1, "failed": 1, "flaky": 0, "skipped": 0},
        "created_at": f"{run.created_at:%Y-%m-%dT%H:%M:%SZ}",
    }
    assert {name: item[name] for name in expected} == expected
    (failure,) = item["failures"]
    assert (failure["test"], failure["signature"], failure["verdict"]) == (TEST, "KeyError: 'x'", item["verdict"])


def test_jobs_are_paged_newest_first_and_filtered(world, sync, client):
    ids = [add_shard(world, trunk_run(world, hours), runner=f"host-{hours}").id for hours in (9, 6, 3)]
    sync()
    page = client.get(f"{API}/jobs?limit=1&offset=1").json()
    assert ([item["id"] for item in page["items"]], page["count"]) == ([ids[1]], 3)
    assert [item["id"] for item in client.get(f"{API}/jobs?host=host-9").json()["items"]] == [ids[0]]


@pytest.mark.parametrize(
    ("route", "status"),
    [("jobs?limit=501", 422), ("jobs?offset=-1", 422), ("jobs/x", 422), ("jobs/" + "9" * 30, 404), ("pulls/5", 404)],
)
def test_a_bad_request_is_refused_as_json(sync, client, route, status):
    sync()
    response = client.get(f"{API}/{route}")
    assert (response.status_code, "detail" in response.json()) == (status, True)


@pytest.fixture
def pull(world):
    return world.add_pull(ago(hours=5))


@pytest.mark.parametrize(
    ("second_shard", "state"),
    [
        ({}, "passing"),
        ({"conclusion": "failure"}, "blocked"),
        ({"status": "queued"}, "pending"),
        ({"conclusion": "cancelled"}, "pending"),
        (None, "pending"),
    ],
)
def test_a_pull_request_passes_only_when_every_result_is_in(world, pull, sync, client, second_shard, state):
    run = world.add_run(pull.head, pull=pull)
    add_shard(world, run, 1)
    if second_shard is not None:
        add_shard(world, run, 2, **second_shard)
    sync()
    assert client.get(f"{API}/pulls/{pull.number}").json()["state"] == state


@pytest.mark.parametrize(("conclusion", "state"), [("action_required", "pending"), ("startup_failure", "blocked")])
def test_a_run_without_jobs_counts(world, pull, sync, client, conclusion, state):
    world.add_job(world.add_run(pull.head, pull=pull))
    world.add_run(pull.head, pull=pull, workflow="other", conclusion=conclusion)
    sync()
    assert client.get(f"{API}/pulls/{pull.number}").json()["state"] == state


def test_a_pull_request_lists_the_newest_attempt_of_its_heads_jobs(world, pull, sync, client):
    world.add_job(world.add_run(pull.head, pull=pull), conclusion="failure")
    run = world.add_run(world.push(pull, ago(hours=4)), pull=pull)
    kept = add_shard(world, run, 1)
    failed = add_shard(world, run, 2, conclusion="failure")
    (again,) = world.rerun(run, [failed], ago(hours=2))
    sync()
    item = client.get(f"{API}/pulls/{pull.number}").json()
    assert [job["id"] for job in item["jobs"]] == [kept.id, again.id]
    assert (item["state"], item["head_sha"], item["merge_base_sha"]) == ("passing", pull.head.sha, pull.base_commit.sha)


def test_the_api_describes_itself(client):
    assert "/api/v1/repos/{owner}/{repo}/jobs" in client.get("/api/v1/openapi.json").json()["paths"]


def test_each_list_is_described_with_its_own_items(db, client):
    described = client.get("/api/v1/openapi.json").json()

    def fields_of(route):
        answer = described["paths"][f"/api/v1/repos/{{owner}}/{{repo}}/{route}"]["get"]["responses"]["200"]
        page = schema_at(answer["content"]["application/json"]["schema"])
        return schema_at(page["properties"]["items"]["items"])["properties"]

    def schema_at(reference):
        return described["components"]["schemas"][reference["$ref"].rpartition("/")[2]]

    assert "flake_rate" in fields_of("tests")
    assert "on_other_side" in fields_of("comparison/tests")
