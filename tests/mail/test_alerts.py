from datetime import timedelta

import pytest
from django.core import serializers

from hud.ci.models import Job
from hud.core.models import Repository
from hud.mail.models import AlertChannel, Message, Topic
from hud.mail.services.alerts import add_channel, send_test_alert
from hud.triage.models import Incident
from tests.mail.history import beat, states
from tests.support.clock import ago
from tests.support.mail_servers import HANG_UP, link_in, part
from tests.support.scenes import HANG, NO_IMAGE, Error

PAGE = "/repos/example/torch/alerts"
NOW = 14 * 24 + 1
"""The position of the commit that lands as a test begins."""


@pytest.fixture
def watch(scene, admin_user, webhook, clock):
    """Call it to let a minute pass. It returns the first line of each message that the webhook got in that time."""
    beat()
    scene.repository.refresh_from_db()
    add_channel(scene.repository, admin_user, "127.0.0.1", Topic.values, url=webhook.url)

    def look(synced=True, **span):
        before = len(webhook.texts)
        clock.shift(timedelta(**span or {"minutes": 1}))
        scene.triage()
        beat(synced)
        return [text.partition(" in ")[0].strip("*") for text in webhook.texts[before:]]

    return look


def test_a_regression_sends_one_message_when_it_opens_and_one_when_it_resolves(scene, watch, mailbox, admin_user):
    add_channel(scene.repository, admin_user, "oncall@example.com", [Topic.REGRESSION])
    add_channel(scene.repository, admin_user, "other@example.com", [Topic.REGRESSION], gpu="mi300")
    add_channel(scene.repository, admin_user, "fleet@example.com", [Topic.HOST])
    scene.trunk("...FF", start=NOW - 5)
    assert watch() == ["Trunk regression"]
    scene.trunk("F", start=NOW)
    assert watch(hours=1) == []
    scene.trunk("...", start=NOW + 1)
    assert watch(hours=3) == ["Resolved: trunk regression"]
    assert watch() == []
    assert mailbox.recipients == ["oncall@example.com"] * 2
    assert mailbox.subjects[0].startswith("[example/torch] Trunk regression: test_a")
    assert f"/incidents/{Incident.objects.get().pk}" in part(mailbox.messages[1], "plain")


@pytest.mark.slow
def test_an_outage_and_a_suspect_host(scene, watch):
    for position in range(NOW - 16, NOW):
        for host in ("bad", "b", "c", "d"):
            failures = [HANG] if host == "bad" and position % 2 else []
            scene.run(position, *failures, host=host)
    assert watch() == ["Suspect host"]
    for host in "efghi":
        scene.run(NOW, NO_IMAGE, host=host, lane="other", pool="other")
    assert watch() == ["Outage"]


def test_old_failures_send_nothing_and_neither_does_their_end(scene, watch):
    scene.trunk("...FF", start=NOW - 60)
    assert (watch(), Incident.objects.get().state) == ([], "open")
    scene.trunk("F...", start=NOW - 3)
    assert (watch(), Incident.objects.get().state) == ([], "resolved")


@pytest.mark.parametrize("change", [{"since": ago(days=365)}, {"workflows": ["rocm"]}])
def test_a_backfill_sends_nothing_even_of_recent_failures(scene, watch, change):
    Repository.objects.update(**change)
    scene.trunk("...FF", start=NOW - 5)
    assert (watch(), Incident.objects.count()) == ([], 1)
    scene.trunk("..FF", Error("test_nn.py::TestNN::test_c", "KeyError"), start=NOW, lane="other")
    assert watch(hours=4) == ["Trunk regression"]


@pytest.mark.parametrize("first_sync", [True, False])
def test_what_happened_before_a_channel_was_added_sends_no_alert(scene, admin_user, webhook, first_sync):
    scene.trunk("...FF", start=NOW - 5)
    if not first_sync:
        beat()
    add_channel(Repository.objects.get(), admin_user, "127.0.0.1", Topic.values, url=webhook.url)
    beat()
    assert (Incident.objects.get().state, webhook.texts) == ("open", [])


def test_an_incident_that_takes_over_another_sends_no_alert(scene, watch):
    scene.trunk("...FF", start=NOW - 5)
    watch()
    old = Incident.objects.get()
    successor = Incident.objects.get()
    successor.pk = None
    successor.save()
    Incident.objects.filter(pk=old.pk).update(withdrawn=True, superseded_by=successor)
    assert watch() == []
    Incident.objects.filter(pk=successor.pk).update(withdrawn=True)
    assert watch() == ["Resolved: trunk regression"]


@pytest.mark.parametrize(("usual_minutes", "expected"), [(5, ["Queue growth"]), (40, [])])
def test_a_queue_alerts_when_jobs_wait_far_longer_than_usual(scene, watch, client, usual_minutes, expected):
    scene.trunk(".....", start=100, queue_seconds=usual_minutes * 60)
    waiting = [scene.run(NOW) for _ in range(6)]
    Job.objects.filter(pk__in=waiting).update(status="queued", conclusion=None, started_at=None)
    assert watch(minutes=20) == []
    assert watch(minutes=20) == expected
    assert [client.get(message.words["path"]).status_code for message in Message.objects.all()] == [200] * len(expected)
    Job.objects.filter(pk__in=waiting[1:]).update(status="in_progress")
    assert watch() == []
    Job.objects.filter(pk__in=waiting).update(status="in_progress")
    assert watch() == ["Resolved: queue growth"] * len(expected)


def test_stalled_syncing_alerts_but_a_restart_does_not(watch, webhook):
    assert watch(synced=False, hours=5) == []
    assert watch() == []
    assert [line for _ in range(10) for line in watch(synced=False, minutes=4)] == ["Syncing stalled"]
    assert watch(synced=False, hours=5) == []
    assert watch() == ["Resolved: syncing stalled"]


def test_the_end_of_an_alert_waits_for_its_start(scene, watch, webhook):
    webhook.answers = [503, 429]
    scene.trunk("...FF", start=NOW - 8)
    assert watch() == []
    scene.trunk("...", start=NOW - 3)
    assert watch() == []
    assert watch(minutes=2) + watch() == ["Trunk regression", "Resolved: trunk regression"]


@pytest.mark.parametrize(("answer", "state"), [(307, "refused"), (404, "refused"), (HANG_UP, "unconfirmed")])
def test_a_webhook_is_asked_once_and_its_url_stays_secret(watch, webhook, admin_client, answer, state):
    webhook.answers = [answer]
    send_test_alert(AlertChannel.objects.get())
    watch()
    watch(hours=1)
    assert (states(), webhook.paths) == ([state], ["/services/s3cret"])
    stored = serializers.serialize("json", [*AlertChannel.objects.all(), *Message.objects.all()])
    assert "s3cret" not in stored + admin_client.get(PAGE).text + admin_client.get("/repos/example/torch/sent").text


def test_a_test_name_adds_no_header_markup_or_mention(scene, watch, webhook, mailbox, admin_user):
    add_channel(scene.repository, admin_user, "oncall@example.com", Topic.values)
    name = "a.py::t[`<!channel> @here <b>\r\nBcc: x@example.com\u2028=?utf-8?q?=0D=0AX:_y?= https://a.b]"
    scene.trunk("...", start=NOW - 5, report=None)
    scene.trunk("FF", Error(name), start=NOW - 2, report=None)
    watch()
    (text,) = webhook.texts
    (message,) = mailbox.messages
    assert "&lt;!channel&gt;" in text
    assert [word for word in ("<!", "@here", "<b>", "https://a.b") if word in text] == []
    assert [line.count("`") for line in text.splitlines()] == [2, 2, 2, 0]
    assert (mailbox.recipients, message["Bcc"], message["X"]) == (["oncall@example.com"], None, None)
    assert "<b> Bcc: x@example.com" in message["Subject"]
    assert "&lt;!channel&gt; @here &lt;b&gt;" in part(message, "html")


def test_administrators_add_try_and_remove_channels(scene, admin_client, client, mailbox, webhook):
    assert client.post(PAGE, {"address": "a@example.com", "topics": "host"})["Location"].startswith("/accounts/sign-in")
    for given in ({"address": "a@example.com"}, {"webhook": f" {webhook.url} "}):
        assert admin_client.post(PAGE, {**given, "topics": "host"}).status_code == 302
    for channel in AlertChannel.objects.all():
        admin_client.post(f"{PAGE}/{channel.pk}", {"action": "test"})
    beat()
    assert (mailbox.recipients, len(webhook.texts)) == (["a@example.com"], 1)
    client.post(link_in(mailbox.messages[0], "stop-alerts"))
    admin_client.post(f"{PAGE}/{AlertChannel.objects.get().pk}", {"action": "remove"})
    assert not AlertChannel.objects.exists()


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"address": "nobody"}, "address"),
        ({"webhook": "hooks.slack.com/x"}, "webhook"),
        ({"webhook": "ftp://example.com/x"}, "webhook"),
        ({"webhook": "http://example.com:port/x"}, "webhook"),
        ({"address": "a@example.com", "topics": []}, "topics"),
        ({}, "__all__"),
    ],
)
def test_a_malformed_channel_is_refused_by_field(scene, admin_client, given, field):
    assert list(admin_client.post(PAGE, {"topics": "host", **given}).context["form"].errors) == [field]


def test_adding_a_recipient_again_adds_its_topics_to_the_one_channel(scene, admin_client):
    for recipient in ({"address": "On@example.com"}, {"webhook": "http://127.0.0.1:9/a"}):
        for topic in (Topic.REGRESSION, Topic.HOST):
            admin_client.post(PAGE, {**recipient, "topics": topic})
    admin_client.post(PAGE, {"webhook": "http://127.0.0.1:9/b", "topics": Topic.QUEUE})
    topics = list(AlertChannel.objects.order_by("id").values_list("topics", flat=True))
    assert topics == [["host", "regression"], ["host", "regression"], ["queue"]]


def test_a_recipient_that_is_stored_twice_gets_each_message_once(scene, watch, mailbox, admin_user, client):
    add_channel(scene.repository, admin_user, "oncall@example.com", [Topic.REGRESSION])
    for channel in list(AlertChannel.objects.all()):
        channel.pk = None
        channel.save()
    add_channel(scene.repository, admin_user, "oncall@example.com", [Topic.REGRESSION], gpu="mi200")
    scene.trunk("...FF", start=NOW - 5)
    assert watch() == ["Trunk regression"]
    scene.trunk("...", start=NOW)
    assert watch(hours=3) == ["Resolved: trunk regression"]
    assert mailbox.recipients == ["oncall@example.com"] * 2
    client.post(link_in(mailbox.messages[0], "stop-alerts"))
    assert not AlertChannel.objects.filter(address="oncall@example.com").exists()


def copy_incident(count, **changes):
    original = Incident.objects.order_by("pk").values().first()
    Incident.objects.bulk_create(Incident(**original | {"id": None} | changes) for _ in range(count))


@pytest.mark.slow
def test_a_storm_is_one_digest_and_so_is_its_end(scene, watch, webhook, mailbox, admin_user):
    add_channel(scene.repository, admin_user, "oncall@example.com", Topic.values)
    scene.trunk("...FF", start=NOW - 5)
    scene.triage()
    copy_incident(30, title="<!channel> <b>")
    copy_incident(1, kind="host", title="bad-host")
    assert watch() == ["Alert digest"]
    assert mailbox.subjects == ["[example/torch] Alert digest: 32 new"]
    for text in (webhook.texts[0], part(mailbox.messages[0], "plain"), part(mailbox.messages[0], "html")):
        assert text.index("bad-host") < text.index("test_a") < text.index("And 22 more.") < text.rindex("/incidents")
        assert text.count("/incidents/") == 10
    assert "<!channel>" not in webhook.texts[0]
    assert "&lt;b&gt;" in part(mailbox.messages[0], "html")

    copy_incident(1)
    assert (watch(), watch(minutes=5)) == ([], ["Trunk regression"])
    Incident.objects.update(withdrawn=True)
    assert (watch(), watch(minutes=30)) == (["Alert digest"], [])
    assert mailbox.subjects[-1].endswith("33 resolved")


def test_a_storm_that_trickles_in_becomes_a_digest_after_five_messages(scene, watch):
    scene.trunk("...FF", start=NOW - 5)
    heard = []
    for _ in range(9):
        heard += watch()
        copy_incident(1)
    assert heard == ["Trunk regression"] * 5 + ["Alert digest"]
