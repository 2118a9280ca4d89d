from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client

from hud.core.models import Repository
from hud.mail.models import Message, Subscription
from hud.mail.services.email_addresses import normalize_email
from tests.mail.history import add_list, beat
from tests.support.mail_servers import link_in
from tests.support.pages import text_of

PAGE = "/repos/example/torch/subscriptions"
FORM = {"address": "Ann@Example.com", "weekday": 0, "hour": 8, "time_zone": "europe/berlin", "action": "subscribe"}


def test_a_visitor_confirms_before_any_report_goes_out(scene, clock, mailbox, client):
    scene.trunk("..", start=200)
    answer = client.post(PAGE, {**FORM, "gpu": "mi200", "is_list": "on"}, follow=True)
    assert "A link to confirm is on its way to ann@example.com" in text_of(answer)
    clock.shift(timedelta(days=1))
    beat()
    link = link_in(mailbox.messages[0], "confirm")
    assert "Send the weekly report to ann@example.com?" in text_of(client.get(link))
    assert (len(mailbox.messages), Subscription.objects.get().next_at) == (1, None)
    assert "on Mondays at 08:00, Europe/Berlin" in text_of(client.post(link, {"action": "confirm"}, follow=True))
    client.post(link, {"action": "test"})
    beat()
    for span in (timedelta(days=7), timedelta(seconds=10)):
        clock.shift(span)
        beat()
    assert [subject[:12] for subject in mailbox.subjects[1:]] == ["[Test] MI200", "MI200 CI has"]


def test_a_link_to_confirm_expires(scene, clock, mailbox, client):
    client.post(PAGE, FORM)
    beat()
    clock.shift(timedelta(days=8))
    assert client.post(link_in(mailbox.messages[0], "confirm")).status_code == 404


def test_opening_the_link_unsubscribes_nobody_and_one_click_does(scene, clock, mailbox, settings):
    add_list(scene)
    other = add_list(scene, "other@example.com", (5, 8, "UTC"))
    clock.shift(timedelta(hours=7))
    beat()
    settings.HUD_REQUIRE_LOGIN = True
    (message,) = mailbox.messages
    provider = Client(enforce_csrf_checks=True)
    link = link_in(message, "unsubscribe")
    assert f"\r\nList-Unsubscribe: <http://testserver{link}>\r\n".encode() in mailbox.envelopes[0].content
    assert message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert "to team@example.com?" in text_of(provider.get(link))
    token = link.rpartition("/")[2]
    for wrong in (link[:-1], f"/accounts/mail/unsubscribe/{other.pk}/{token}"):
        assert provider.post(wrong).status_code == 404
    assert provider.get(link.replace("unsubscribe", "confirm")).status_code == 404
    assert Subscription.objects.count() == 2
    for _ in range(2):
        assert provider.post(link, {"List-Unsubscribe": "One-Click"}).status_code == 200
    assert Subscription.objects.get() == other


def test_an_administrator_adds_a_list_and_sends_a_test(scene, mailbox, admin_client):
    admin_client.post(PAGE, {**FORM, "action": "test"})
    assert not Subscription.objects.exists()
    admin_client.post(PAGE, {**FORM, "is_list": "on"})
    beat()
    assert Subscription.objects.get().next_at.isoformat() == "2026-03-16T07:00:00+00:00"
    assert [subject[:6] for subject in mailbox.subjects] == ["[Test]"]


def test_people_see_and_change_only_their_own_subscriptions(scene, client):
    theirs = add_list(scene)
    client.force_login(User.objects.create_user("ann"))
    page = text_of(client.post(PAGE, {**FORM, "action": "test"}, follow=True))
    assert ("ann@example.com" in page, "team@example.com" in page) == (True, False)
    assert client.post(f"{PAGE}/{theirs.pk}", {"action": "remove"}).status_code == 404
    subscription = Subscription.objects.get(is_list=False)
    client.post(f"{PAGE}/{subscription.pk}", {"action": "test"})
    assert [message.kind for message in Message.objects.all()] == ["confirmation"]
    client.post(f"{PAGE}/{subscription.pk}", {"action": "remove"})
    assert Subscription.objects.get() == theirs


def test_a_preview_needs_no_email_and_stays_out_of_the_archive(scene, client):
    scene.trunk("..", start=200)
    scene.triage()
    page = client.post(PAGE, {"action": "preview", "gpu": "mi200", "workflow": "rocm"})["Location"]
    assert "is being built" in text_of(client.get(page))
    beat()
    assert "Time green on main 100%" in text_of(client.get(page))
    assert f'"{page}"' not in client.get("/repos/example/torch/reports").text
    Repository.objects.update(private=True)
    assert {client.get(path).status_code for path in (page, f"{page}/email", f"{page}/email.txt", PAGE)} == {404}


def test_the_form_cannot_flood_a_mailbox(scene, client):
    assert [client.post(PAGE, FORM).status_code for _ in range(6)] == [302] * 5 + [429]
    assert Message.objects.count() == 5


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("address", "ann"),
        ("address", "ann@example.com\nBcc: bob@example.com"),
        ("address", "ann@example.com, bob@example.com"),
        ("time_zone", "Mars/Olympus"),
        ("time_zone", "America"),
        ("time_zone", "../UTC"),
        ("hour", 24),
        ("weekday", "Funday"),
        ("workflow", "missing"),
    ],
)
def test_bad_input_is_refused_by_field(scene, client, field, value):
    assert list(client.post(PAGE, {**FORM, field: value}).context["form"].errors) == [field]
    assert not Subscription.objects.exists()


@pytest.mark.parametrize("text", [" ANN@bücher.de ", '"Lee, Ann" <ann@bücher.de>', "mailto:ann@xn--bcher-kva.de"])
def test_one_mailbox_has_one_spelling(text):
    assert normalize_email(text) == "ann@xn--bcher-kva.de"


def test_the_link_of_a_second_confirmation_shows_the_subscription_that_is_active(scene, mailbox, client):
    for _ in range(2):
        client.post(PAGE, FORM)
    beat()
    links = [link_in(message, "confirm") for message in mailbox.messages]
    for link in links:
        client.post(link, {"action": "confirm"})
    assert all("ann@example.com gets the weekly report" in text_of(client.get(link)) for link in links)
    assert client.get(links[1][:-1]).status_code == 404
    Subscription.objects.get().delete()
    assert "This subscription has ended" in client.get(links[1]).text
