"""Waivers that are bound to a test's errors and GPU families, from their making to their end."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from hud.ci.models import Failure, PullRequest
from hud.triage.models import Activity, Waiver
from hud.triage.queries.waived_tests import clean_runs_of
from hud.triage.services.corrections import follow_replaced_failures
from hud.triage.services.quarantine import waive
from hud.triage.services.waivers import expire_all_waivers
from tests.support.pages import text_of
from tests.support.scenes import FLAKE, RETRIED, A, B, Error, Scene

REPO = "/repos/example/torch"
BROKEN = Error(signature="TypeError: f() takes <n> arguments")


def quarantine(scene, test=A, **terms):
    return waive(scene.triage().repository, test=test, owner="kim", days=7, reason="Flaky", actor="kim", **terms)


def test_a_waived_flake_does_not_excuse_breaking_the_test(scene):
    scene.trunk(".F.F..", RETRIED)
    earlier = scene.pull(1, 5, BROKEN)
    waiver = quarantine(scene)
    assert (waiver.signatures, waiver.platforms) == (["TimeoutError"], ["mi200"])
    for job in (earlier, scene.pull(2, 5, Error(signature="KeyError: 'x'"))):
        verdict, reason = scene.judged(job)
        assert (verdict.blocks, reason.endswith("The test's waiver covers other errors.")) == (True, True)


@pytest.mark.parametrize(
    ("terms", "verdicts"),
    [
        ({}, ["unstable", "new", "unknown"]),
        ({"any_error": True}, ["unstable", "unstable", "unknown"]),
        ({"gpus": ["all"]}, ["unstable", "new", "unstable"]),
        ({"signatures": ["TypeError: f() takes 2 arguments"]}, ["new", "unstable", "unknown"]),
    ],
)
def test_a_waiver_covers_the_errors_and_families_that_were_chosen(scene, terms, verdicts):
    scene.trunk("...")
    jobs = [scene.pull(1, 2, Error())]
    quarantine(scene, **terms | ({"gpus": ["mi200"]} if "signatures" in terms else {}))
    jobs += [scene.pull(2, 2, BROKEN), scene.pull(1, 2, Error(), gpu="mi300")]
    assert [scene.verdict(job) for job in jobs] == verdicts


def test_a_flake_without_a_gpu_is_not_waived_on_gpus(scene):
    scene.trunk("...")
    job = scene.pull(1, 2, Error(), gpu=None)
    assert (quarantine(scene).platforms, scene.verdict(job)) == (["none"], "unstable")
    assert scene.verdict(scene.pull(1, 2, Error())) == "new"


def test_a_test_that_never_failed_needs_an_explicit_choice(scene):
    scene.trunk("...")
    with pytest.raises(ValueError, match="has no known error"):
        quarantine(scene, B)
    assert quarantine(scene, B, any_error=True).signatures == []


def test_a_stored_waiver_covers_any_error_and_the_comment_calls_that_waived(scene, client):
    scene.trunk("...")
    Waiver.objects.create(repository=scene.repository, test=A, owner="kim", opened_at=scene.start)
    job = scene.pull(1, 2, BROKEN)
    PullRequest.objects.update(head_sha="head1")
    assert scene.verdict(job) == "unstable"
    page = text_of(client.get("/example/torch/pull/1"))
    assert ("is waived" in page, "1 waived failed job" in page, "unrelated" in page) == (True, True, False)


def test_a_waiver_expires_without_github(scene):
    scene.trunk("...")
    job = scene.pull(1, 2, Error())
    quarantine(scene)
    assert scene.verdict(job) == "unstable"
    Waiver.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    expire_all_waivers()
    assert (scene.verdict(job), Waiver.objects.get().why_ended) == ("new", "It expired.")


@pytest.mark.slow
def test_the_button_quarantines_a_flaky_incident_until_the_flake_has_stopped(db, client):
    client.force_login(User.objects.create_superuser("kim"))
    scene = Scene(hours_apart=3)
    scene.trunk("FFFFFFF.", RETRIED)
    [incident] = scene.incidents()
    page = f"{REPO}/incidents/{incident.pk}"
    assert "Quarantine the test" in text_of(client.get(page))
    assert "from 1 to 90" in text_of(client.post(f"{page}/quarantine", {"owner": "lee", "days": 0}, follow=True))
    for _ in range(2):
        shown = text_of(client.post(f"{page}/quarantine", {"owner": "lee", "days": 7}, follow=True))
    assert ("Next: Fix the test before its waiver expires." in shown, "Fix or quarantine" in shown) == (True, False)
    assert ("20 clean runs on MI200 (0 so far)" in shown, "assigned it to lee" in shown) == (True, True)
    waiver = Waiver.objects.get()

    # Neither another family's passes count, nor a run that failed otherwise.
    scene.run(8, gpu="mi300")
    scene.pull(1, 8, BROKEN)
    scene.trunk("." * 19, start=8)
    [family] = clean_runs_of(scene.triage().repository, [waiver])[waiver.pk]
    assert (family.clean, Waiver.objects.get().closed_at) == (19, None)

    scene.run(27)
    scene.triage()
    reason = "The flake stopped: 20 clean runs on MI200 after 7 failures."
    assert (Waiver.objects.get().why_ended, Activity.objects.last().actor) == (reason, "GPU HUD")
    assert reason in text_of(client.get(page))
    assert reason in text_of(client.get(f"{REPO}/waivers"))


def test_a_waiver_near_its_expiry_is_shown_and_renewed(scene, client):
    client.force_login(User.objects.create_superuser("kim"))
    scene.trunk(".F.", FLAKE)
    waiver = quarantine(scene)
    assert "Expiring soon" not in text_of(client.get(f"{REPO}/waivers"))
    now = timezone.now()
    Waiver.objects.update(opened_at=now - timedelta(days=5), expires_at=now + timedelta(days=2))
    assert "Expiring soon" in text_of(client.get(f"{REPO}/waivers"))
    assert "Expiring soon" not in text_of(client.post(f"{REPO}/waivers/{waiver.pk}/renew", follow=True))
    assert (Waiver.objects.get().expires_at - now).days == 14


def test_a_waiver_follows_a_corrected_signature_but_gains_none_from_a_later_job(scene):
    [before] = scene.trunk("F", FLAKE)
    waiver = quarantine(scene)
    Waiver.objects.update(opened_at=scene.time(1))
    [after] = scene.trunk("F", FLAKE, start=2)
    for job, signature in ((scene.get(before), "TimeoutError: <time>"), (scene.get(after), "SIGSEGV")):
        follow_replaced_failures(scene.repository, job, [(job.failures.get(), [Failure(test=A, signature=signature)])])
    waiver.refresh_from_db()
    assert waiver.signatures == ["TimeoutError", "TimeoutError: <time>"]
