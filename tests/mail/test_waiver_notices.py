"""What a waiver's owner is told."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.mail.models import Message, ReportFilter, Subscription, Topic
from hud.mail.services.alerts import add_channel, find_alerts
from hud.mail.services.waiver_notices import warn_of_expiring_waivers
from hud.triage.models import Waiver
from hud.triage.services.waivers import renew_waiver
from tests.support.mail_servers import mailbox_on, part
from tests.support.scenes import A, Scene
from tests.support.work import drain


@pytest.fixture
def box(settings):
    with mailbox_on() as box:
        settings.HUD_MAIL_SERVER = box.server
        yield box


@pytest.fixture
def repository(db):
    return Scene().repository


def expiring(repository, owner, days=2):
    now = timezone.now()
    times = {"opened_at": now - timedelta(days=10), "expires_at": now + timedelta(days=days)}
    return Waiver.objects.create(repository=repository, test=A, owner=owner, **times)


def warn():
    warn_of_expiring_waivers()
    drain()


def test_an_owner_is_warned_once_and_again_after_renewing(repository, box):
    waiver = expiring(repository, "Kim <kim@example.com>")
    expiring(repository, "later@example.com", days=4)
    expiring(repository, "nobody")
    warn()
    warn()
    assert (box.recipients, box.subjects) == (["kim@example.com"], [f"[example/torch] Waiver expires soon: {A}"])
    assert f"/waivers#waiver-{waiver.pk}" in part(box.messages[0], "plain")
    renew_waiver(waiver, 1, "kim")
    warn()
    assert box.recipients == ["kim@example.com"] * 2


def test_an_account_is_warned_at_its_subscriptions_address(repository, box):
    now = timezone.now()
    schedule = {"weekday": 0, "hour": 8, "time_zone": "UTC", "created_at": now, "next_at": now + timedelta(days=1)}
    kim = User.objects.create(username="kim")
    Subscription.objects.create(
        repository=repository, owner=kim, address="k@example.com", **schedule | ReportFilter().fields
    )
    expiring(repository, "Kim")
    warn()
    assert box.recipients == ["k@example.com"]


def test_a_private_repositorys_test_is_not_named_to_a_bare_address(repository, box):
    Repository.objects.update(private=True)
    expiring(repository, "kim@example.com")
    warn()
    assert box.subjects == ["[example/torch] Waiver expires soon: A waiver that you own"]


def test_an_alert_channel_hears_of_the_expiry_and_the_renewal(repository, box, admin_user):
    add_channel(repository, admin_user, "oncall@example.com", [Topic.WAIVER])
    waiver = expiring(repository, "kim")
    find_alerts(Work(repository=repository))
    renew_waiver(waiver, 14, "kim")
    find_alerts(Work(repository=repository))
    drain()
    assert box.subjects[0] == f"[example/torch] Expiring waiver: {A}, owned by kim"
    assert [message.words["detail"] for message in Message.objects.order_by("id")][1:] == ["Waiver renewed."]
