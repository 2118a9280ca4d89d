"""Advice takes account of what has been done about an incident already."""

import pytest

from hud.bisection.models import Bisection
from hud.triage.models import Waiver
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incidents import incident_summary
from hud.triage.services.quarantine import quarantine_incident
from tests.support.pages import text_of
from tests.support.scenes import RETRIED

REPO = "/repos/example/torch"


def advice(incident):
    item = advise_on_incident(incident_summary(incident))
    return item.action, item.next_step


def test_triage_offers_to_quarantine_a_test_only_while_it_is_not_quarantined(scene, client):
    scene.trunk("FFFFFFF.", RETRIED)
    [incident] = scene.incidents()
    assert "Quarantine…" in text_of(client.get(f"{REPO}/"))

    [waiver] = quarantine_incident(incident, "kim", 7, "kim")
    page = text_of(client.get(f"{REPO}/"))
    assert ("Quarantine…" in page, f"Quarantined until {waiver.expires_at:%-d %b}" in page) == (False, True)
    assert advice(incident) == ("", "Fix the test before its waiver expires.")

    Waiver.objects.update(expires_at=scene.start)
    assert advice(incident) == ("Quarantine", "Fix or quarantine the test.")


def test_a_test_that_is_disabled_where_it_flakes_needs_no_quarantine(scene):
    scene.trunk("FFFFFFF.", RETRIED)
    [incident] = scene.incidents()
    issue = {"issue": 12, "disables": True, "test": "TestNN::test_a", "opened_at": scene.start}
    Waiver.objects.create(repository=scene.repository, platforms=["windows"], **issue)
    assert advice(incident) == ("Quarantine", "Fix or quarantine the test.")
    Waiver.objects.update(platforms=["rocm"])
    assert advice(incident) == ("", "Fix the test, then close issue #12.")


@pytest.mark.parametrize(
    ("state", "action", "step"),
    [
        (Bisection.State.RUNNING, "", "Wait for the bisection, which is running."),
        (Bisection.State.BY_HAND, "Continue", "Run the bisection's next step by hand."),
        (Bisection.State.FINISHED, "Investigate", "Investigate: the bisection confirmed no cause."),
        (Bisection.State.STOPPED, "Bisect", "Bisect 3 suspects. Likeliest: 0000002."),
    ],
)
def test_the_next_step_follows_the_newest_bisection(scene, state, action, step):
    scene.trunk("..--FF")
    [incident] = scene.incidents()
    fields = {"repository": scene.repository, "budget_gpu_hours": 1, "started_at": scene.start}
    incident.bisections.create(state=Bisection.State.FINISHED, ended_at=scene.start, **fields)
    incident.bisections.create(state=state, **fields)
    assert advice(incident) == (action, step)
