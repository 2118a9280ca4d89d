"""The page, the API and the command."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from hud.bisection.models import Bisection, BisectionSettings
from hud.triage.models import Incident
from tests.support.api import api_client
from tests.support.pages import text_of
from tests.support.regressions import BrokenTrunk
from tests.support.work import drain

PAGES = "/repos/example/torch"
SETTINGS = {
    "bisection-mode": "on_request",
    "bisection-budget_gpu_hours": 10,
    "bisection-runs_per_day": 30,
    "bisection-inputs": " tests-to-include = {modules}\r\n",
}


@pytest.fixture
def trunk(world):
    return BrokenTrunk(world, suspects=3, culprit=2)


@pytest.fixture
def incident(trunk, wait, sync):
    sync()
    return Incident.objects.get(kind="regression")


@pytest.mark.slow
def test_the_page_shows_the_plan_and_once_switched_on_one_click_finds_the_culprit(admin_client, trunk, incident):
    page = f"{PAGES}/incidents/{incident.pk}"
    text = text_of(admin_client.get(page))
    assert "Switch on bisection" in text
    assert f"--branch gpu-hud/run/bisect/{incident.pk}" in text
    assert "Bisection is off" in text_of(admin_client.post(f"{page}/bisection/start", follow=True))

    mistyped = admin_client.post(f"{PAGES}/bot/settings/bisection", SETTINGS | {"bisection-inputs": "a={test}"})
    assert "{test} is not one of" in text_of(mistyped)
    saved = admin_client.post(f"{PAGES}/bot/settings/bisection", SETTINGS, follow=True)
    assert "tests-to-include={modules}" in text_of(saved)
    drain()
    assert "Only test_nn.py · 0.2 GPU-hours" in text_of(admin_client.get(page))
    for budget, refusal in {"11": "at most 10 GPU-hours", "0": "above 0", "nan": "above 0"}.items():
        assert refusal in text_of(admin_client.post(f"{page}/bisection/start", {"budget": budget}, follow=True))

    assert "Stop bisecting" in text_of(admin_client.post(f"{page}/bisection/start", {"budget": "5"}, follow=True))
    drain()
    text = text_of(admin_client.get(page))
    assert f"Bisection Cause: code {trunk.commits[2].sha[:7]} failed" in text
    assert "of 5 GPU-hours" in text
    assert "by hand" not in text
    assert not trunk.pulls[2].comments
    assert f"Run a workflow Incident {incident.pk}: rocm / linux-rocm" in text_of(admin_client.get(f"{PAGES}/bot"))


@pytest.mark.slow
def test_the_api_starts_and_stops_it_with_a_triage_token(client, trunk, incident):
    route = f"incidents/{incident.pk}/bisection"
    api = api_client(incident.repository)
    before = api("GET", route).json()
    assert (before["state"], before["plan"]["gpu_hours"]) == (None, before["plan"]["runs"])
    assert client.post(f"/api/v1{PAGES}/{route}/start").status_code == 401
    assert "Bisection is off" in api("POST", f"{route}/start").json()["detail"]

    BisectionSettings.objects.create(repository=incident.repository, mode="on_request")
    started = api("POST", f"{route}/start", {"budget_gpu_hours": 3}).json()
    assert (started["state"], started["budget_gpu_hours"]) == ("running", 3)
    assert api("POST", f"{route}/start").json() == started
    assert api("POST", f"{route}/stop").json()["state"] == "stopped"
    drain()
    assert not trunk.runs

    api("POST", f"{route}/start", {})
    drain()
    after = api("GET", route).json()
    assert (after["cause"], after["culprit_sha"], after["plan"]) == ("code", trunk.commits[2].sha, None)
    assert [step["run_id"] for step in after["steps"]] == [run.id for run in trunk.runs]


@pytest.mark.slow
def test_the_command_prints_the_plan_and_with_start_carries_it_out(world, trunk, incident):
    def bisect(*arguments):
        call_command("bisect", "example/torch", *arguments, stdout=(output := StringIO()))
        return output.getvalue()

    assert "Each run:   only test_nn.py, about 0.2 GPU-hours" in bisect(str(incident.pk))
    assert not Bisection.objects.exists()
    with pytest.raises(CommandError, match="has no incident 999"):
        bisect("999")
    output = bisect(f"#{incident.pk}", "--start")
    assert f"{trunk.commits[1].sha[:7]} passed on example-mi250-" in output
    assert f"To revert: git revert {trunk.commits[2].sha}" in output
    assert len(trunk.pulls[2].comments) == 1
    assert not [name for name in world.branches if name.startswith("gpu-hud/")]
