"""Replies with very many failures are streamed whole, or capped on request."""

import json

import pytest

from hud.ci.models import Failure, PullRequest
from hud.core.models import Repository
from hud.dashboard.api import job_failures
from hud.dashboard.api.jobs import FailureItem
from hud.triage.models import FailureVerdict
from tests.support.scenes import Error, Scene

API = "/api/v1/repos/example/torch"
ERRORS = [Error(f"test_nn.py::TestNN::test_{number}", '"failures": [] é') for number in range(4)]


@pytest.fixture
def job_id(db):
    """The last of three jobs has three inherited failures, and then a new one."""
    scene = Scene()
    scene.run(1, *ERRORS[:2])
    scene.run(2)
    job_id = scene.pull(7, 2, *ERRORS)
    Repository.objects.update(private=False)
    PullRequest.objects.update(head_sha="head7")
    FailureVerdict.objects.bulk_create(
        FailureVerdict(failure=row, repository=scene.repository, verdict="new" if row.position == 3 else "broken_trunk")
        for row in Failure.objects.filter(job_id=job_id)
    )
    return job_id


def test_a_streamed_list_equals_one_that_is_not(job_id, client, monkeypatch):
    whole = client.get(f"{API}/jobs").json()
    monkeypatch.setattr(job_failures, "FAILURES_PER_BATCH", 3)
    assert json.loads(b"".join(client.get(f"{API}/jobs").streaming_content)) == whole
    assert [(job["failure_count"], len(job["failures"])) for job in whole["items"]] == [(4, 4), (0, 0), (2, 2)]
    unjudged = whole["items"][2]["failures"][0]
    assert (list(unjudged), unjudged["verdict"]) == (list(FailureItem.model_fields), "unknown")


@pytest.mark.parametrize(("cap", "numbers"), [(0, ""), (2, "30"), (9, "3012")])
def test_a_cap_keeps_the_most_serious_failures_and_counts_all(job_id, client, cap, numbers):
    def get(route):
        return client.get(f"{API}/{route}", {"max_failures": cap}).json()

    for job in (get("jobs")["items"][0], get(f"jobs/{job_id}"), get("pulls/7")["jobs"][0]):
        assert ("".join(failure["test"][-1] for failure in job["failures"]), job["failure_count"]) == (numbers, 4)


@pytest.mark.parametrize("route", ["jobs", "jobs/1", "pulls/7"])
def test_a_negative_cap_is_refused(job_id, client, route):
    assert client.get(f"{API}/{route}?max_failures=-1").status_code == 422
