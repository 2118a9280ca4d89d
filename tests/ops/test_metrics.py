from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from hud.core.models import Heartbeat, Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue

TOKEN = {"Authorization": "Bearer scrape"}


def scrape(client, headers=None):
    families = text_string_to_metric_families(client.get("/metrics", headers=headers).text)
    return {(item.name, *sorted(item.labels.values())): item.value for family in families for item in family.samples}


@pytest.fixture
def public(sync, settings):
    settings.HUD_METRICS_TOKEN = "scrape"
    repository = sync()
    Work.objects.all().delete()
    return repository


def add_private():
    hidden = Repository.objects.create(full_name="zz/secret", slug="zz/secret", since=timezone.now())
    queue.enqueue([queue.new_work(hidden, WorkKind.COMMENT, 1, Priority.BOT)])


def test_the_backlog_budget_and_heartbeats_are_given(public, client, github):
    late = timedelta(minutes=-5)
    queue.enqueue(queue.new_work(public, WorkKind.LOG, key, Priority.REVIEW, delay=late) for key in range(3))
    Work.objects.filter(key="0").update(set_aside=True, error="403")
    Work.objects.filter(key="1").update(error="502")
    seen = Heartbeat.objects.create(part="beat", seen_at=timezone.now()).seen_at
    samples = scrape(client)
    bulk = sorted([public.full_name, "bulk"])
    assert [samples[f"hud_work_{name}", *bulk] for name in ("due", "retrying", "set_aside")] == [2, 1, 1]
    assert samples["hud_work_longest_wait_seconds", *bulk] >= 300
    assert samples["hud_work_due", *sorted([public.full_name, "urgent"])] == 0
    assert 4900 < samples["hud_github_requests_remaining", public.full_name] < 5000
    assert samples["hud_last_seen_timestamp_seconds", "beat"] == pytest.approx(seen.timestamp(), abs=0.001)
    assert samples["hud_last_seen_timestamp_seconds", "bulk"] == 0
    assert ("hud_last_webhook_timestamp_seconds", public.full_name) not in samples


def test_a_private_repository_changes_nothing_for_a_visitor(public, client):
    before = client.get("/metrics").text
    add_private()
    assert client.get("/metrics").text == before
    everything = scrape(client, TOKEN)
    assert everything["hud_work_due", "outgoing", "zz/secret"] == 1
    assert everything["hud_database_bytes",] > 0


def test_a_wrong_token_is_refused_and_a_closed_site_needs_the_right_one(public, client, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer other"}).status_code == 401
    settings.HUD_REQUIRE_LOGIN = True
    assert [client.get("/metrics", headers=headers).status_code for headers in ({}, TOKEN)] == [401, 200]
    settings.HUD_METRICS_TOKEN = ""
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 401
