"""What the endpoint answers, and what it stores."""

from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.test import Client
from django.utils import timezone

from hud.ci.models import PullRequest
from hud.core.models import Notice, Repository, Work
from hud.simulator.github.webhooks import Webhook
from hud.sync.models import Delivery
from hud.sync.services.webhooks.processing import delete_old_deliveries
from ingest.limits import KB, MB
from tests.support.clock import ago
from tests.support.pages import text_of
from tests.support.webhooks import SECRET
from tests.support.work import drain

PING = Webhook("ping", b'{"repository": {"full_name": "Example/Torch"}}')


@pytest.fixture(autouse=True)
def repository(db):
    return Repository.objects.create(full_name="example/torch", slug="example/torch", private=False, since=ago(days=9))


def test_a_delivery_is_stored_and_answered_without_asking_github(deliver, github):
    assert deliver(PING).status_code == 202
    assert (Delivery.objects.get().event, github.requests) == ("ping", [])


@pytest.mark.parametrize(("signature", "status"), [("", 401), ("sha256=00", 403), ("sha256=é", 403), ("sha1=0", 403)])
def test_a_wrong_or_missing_signature_stores_nothing(deliver, client, signature, status):
    headers = PING.headers(SECRET) | {"X-Hub-Signature-256": signature}
    assert client.post("/webhooks/github", PING.body, "application/json", headers=headers).status_code == status
    assert (Delivery.objects.count(), Work.objects.count()) == (0, 0)


def test_without_a_secret_even_a_signature_made_with_none_is_refused(deliver, settings):
    settings.GITHUB_WEBHOOK_SECRET = ""
    response = deliver(PING, secret="")
    assert (response.status_code, "Set GITHUB_WEBHOOK_SECRET" in response.text) == (403, True)


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"payload=%7B", b"[" * 100_000], ids=range(6))
def test_malformed_json_is_a_bad_request(deliver, body):
    assert (deliver(Webhook("ping", body)).status_code, Delivery.objects.count()) == (400, 0)


def test_the_size_limit_is_ours_and_not_djangos(deliver, settings):
    large = Webhook("ping", PING.body + b" " * 3 * MB)
    assert deliver(large).status_code == 202
    settings.HUD_LIMITS = replace(settings.HUD_LIMITS, webhook_bytes=KB)
    response = deliver(large)
    assert (response.status_code, "limit of 1 KB" in response.text, Delivery.objects.count()) == (413, True, 1)


@pytest.mark.parametrize(
    "webhook",
    [
        Webhook("sponsorship", PING.body),
        Webhook("push", b'{"repository": {"full_name": "example/other"}}'),
        Webhook("push", b'{"repository": {"full_name": "a\\u0000b"}}'),
        Webhook("push", b'{"repository": [], "repositories": 3}'),
    ],
)
def test_an_unknown_event_or_repository_is_acknowledged_and_ignored(deliver, webhook):
    assert (deliver(webhook).status_code, Delivery.objects.count()) == (200, 0)


def test_a_form_encoded_payload_is_read(deliver, hooks, world):
    webhook = hooks.pull(world.add_pull(ago(hours=1), title="a + b & 100% é"))
    form = Webhook(webhook.event, urlencode({"payload": webhook.body}).encode())
    deliver(form, content_type="application/x-www-form-urlencoded")
    drain()
    assert PullRequest.objects.get().title == "a + b & 100% é"


def test_github_needs_neither_a_sign_in_nor_a_csrf_token(deliver, settings):
    settings.HUD_REQUIRE_LOGIN = True
    anonymous = Client(enforce_csrf_checks=True)
    response = anonymous.post("/webhooks/github", PING.body, "application/json", headers=PING.headers(SECRET))
    assert response.status_code == 202


@pytest.mark.parametrize("event", ["workflow_job", "workflow_run", "pull_request", "issue_comment", "issues", "push"])
def test_a_payload_that_lacks_its_fields_is_reported_and_dropped(deliver, event):
    deliver(Webhook(event, PING.body))
    drain()
    assert Notice.objects.get().text.startswith(f"A {event} webhook has a missing or malformed field")
    assert (Delivery.objects.count(), Work.objects.count()) == (0, 0)


def test_the_status_page_shows_the_last_delivery_before_and_after_it_is_processed(deliver, client):
    def status():
        return text_of(client.get("/repos/example/torch/status"))

    assert "Last webhook none yet" in status()
    deliver(PING)
    assert ("Last webhook ping" in status(), "1 waiting" in status()) == (True, True)
    drain()
    assert ("Last webhook ping" in status(), "1 waiting" in status(), Delivery.objects.count()) == (True, False, 0)


def test_deliveries_that_were_never_processed_go_after_three_days(deliver):
    deliver(PING)
    Delivery.objects.update(received_at=timezone.now() - timedelta(days=4))
    deliver(PING)
    delete_old_deliveries()
    assert Delivery.objects.count() == 1
