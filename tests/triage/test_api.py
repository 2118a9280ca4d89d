"""The routes that read one thing, and those that do what the buttons do."""

import pytest
from django.test import Client

from hud.accounts.services.tokens import create_token
from hud.ci.models import PullRequest
from hud.core.models import Repository
from hud.triage.models import Activity, Waiver
from tests.support.api import api_client
from tests.support.scenes import RETRIED, A, B, Error

TERMS = {"test": A, "owner": "kim", "reason": "Flaky", "days": 7}


@pytest.fixture
def api(scene, once):
    def write():
        scene.trunk(".F.F.", RETRIED)
        scene.triage()

    scene.write_once(once, write)
    return api_client(scene.repository)


def test_a_waiver_is_made_once_listed_renewed_and_ended(api):
    made, retried = (api("POST", "waivers", TERMS | {"gpus": ["MI250"]}) for _ in range(2))
    waiver = made.json()
    assert (made.status_code, retried.status_code, retried.json()) == (201, 200, waiver)
    assert (waiver["gpus"], waiver["signatures"], waiver["job_name"]) == (["mi200"], ["TimeoutError"], None)
    assert [entry.actor for entry in Activity.objects.all()] == ["token “script”"]
    assert api("GET", "waivers").json() == {"items": [waiver], "count": 1}
    path = f"waivers/{waiver['id']}"
    assert api("PATCH", path, {"days": 30}).json()["expires_at"] > waiver["expires_at"]
    assert [api("DELETE", path).json()["state"] for _ in range(2)] == ["ended", "ended"]
    assert [api("GET", f"waivers?state={state}").json()["count"] for state in ("open", "ended")] == [0, 1]
    assert [api("PATCH", path, {"days": 3}).status_code, api("GET", f"waivers/{10**30}").status_code] == [422, 404]


@pytest.mark.parametrize(
    "wrong",
    [
        {"days": 91},
        {"test": "no\0such"},
        {"test": B},
        {"job_name": "rocm"},
        {"gpus": ["mi2000"]},
        {"signatures": ["KeyError"], "any_error": True},
        {"signatures": ["\0"], "owner": " "},
        {"any_errors": True},
    ],
)
def test_wrong_terms_are_refused(api, wrong):
    assert (api("POST", "waivers", TERMS | wrong).status_code, Waiver.objects.count()) == (422, 0)


def test_an_upload_token_reads_a_private_repositorys_waivers_and_nothing_else(scene, api):
    api("POST", "waivers", TERMS)
    Repository.objects.update(private=True)
    uploader = Client(
        headers={"Authorization": f"Bearer {create_token(scene.repository, 'ci', 'upload', 'hud token')}"}
    )
    base = "/api/v1/repos/example/torch"
    assert "test_a (__main__.TestNN)" in uploader.get(f"{base}/skip-list?format=pytorch&gpu=gfx90a").json()
    statuses = [uploader.get(f"{base}/waivers"), uploader.get(f"{base}/jobs"), uploader.delete(f"{base}/waivers/1")]
    assert [response.status_code for response in statuses] == [200, 401, 403]


def test_a_pull_request_that_claims_a_fix_loses_the_issues_waiver(scene, api):
    Waiver.objects.create(repository=scene.repository, issue=5, test="TestNN::test_a", opened_at=scene.start)
    scene.pull(1, 2, body="Fixes #5")
    assert [api("GET", f"waivers?pr={number}").json()["count"] for number in (1, 2)] == [0, 1]


def test_an_incident_is_changed_as_a_whole_or_not_at_all(scene, api):
    [incident] = scene.incidents()
    path = f"incidents/{incident.pk}"
    assert api("PATCH", path, {"assignee": "lee", "link": "nonsense"}).status_code == 422
    assert api("GET", path).json()["assignee"] is None
    for _ in range(2):
        changed = api("PATCH", path, {"assignee": "@lee", "link": "ROCM-12", "note": "Looking"}).json()
    [note] = changed["notes"]
    assert (changed["assignee"], changed["link"], note["text"], len(changed["activity"])) == (
        "lee",
        "ROCM-12",
        "Looking",
        2,
    )
    assert api("PATCH", f"{path}/notes/{note['id']}", {"text": "Found"}).json()["notes"][0]["text"] == "Found"
    assert api("DELETE", f"{path}/notes/{note['id']}").json()["notes"] == []
    cleared = api("PATCH", path, {"assignee": None}).json()
    assert (cleared["assignee"], cleared["link"]) == (None, "ROCM-12")
    assert [item["test"] for item in api("POST", f"{path}/quarantine", {"owner": "kim"}).json()["items"]] == [A]


def test_incidents_are_merged_and_separated(scene, api):
    scene.trunk("FF", Error(B), start=5)
    one, other = (incident.pk for incident in scene.incidents())
    api("PATCH", f"incidents/{one}", {"merged_into": other})
    assert api("GET", f"incidents/{other}").json()["merged"] == [one]
    assert api("PATCH", f"incidents/{one}", {"merged_into": None}).json()["merged_into"] is None


def test_a_verdict_is_overruled_and_restored(scene, api):
    job = scene.pull(1, 4, Error(B))
    PullRequest.objects.update(head_sha="head1")
    path = f"jobs/{scene.triage().get(job).id}/overrule"
    decision = {"verdict": "infra", "reason": "No power"}
    assert api("PUT", path, decision | {"test": A}).status_code == 422
    assert api("PUT", path, decision | {"test": B}).json()["reason"] == "token “script” decided: No power."
    assert [api("DELETE", f"{path}?test={B}").status_code, scene.verdict(job)] == [200, "new"]


def test_a_tests_history_and_the_search_of_errors(api):
    runs = api("GET", f"tests/history?test={A}").json()["items"]
    assert [run["outcome"] for run in runs] == ["passed", "flaky", "passed", "flaky", "passed"]
    assert (runs[1]["signature"], api("GET", "tests/history?test=nope").status_code) == ("TimeoutError", 404)
    [error] = api("GET", "errors?q=timeout").json()["items"]
    assert (error["signature"], error["jobs"], api("GET", "errors?q=segfault").json()["count"]) == (
        "TimeoutError",
        2,
        0,
    )
    seen = api("GET", f"errors/{error['digest']}").json()["items"]
    assert [item["job"] for item in seen] == [runs[1]["job"], runs[3]["job"]]
    assert api("POST", "waivers", TERMS | {"signatures": [error["digest"]]}).json()["signatures"] == ["TimeoutError"]
