"""Drives the scheduler and a worker in this process, on a held clock."""

from datetime import timedelta

from django.utils import timezone

from hud.core.models import Repository
from hud.mail.models import Message, ReportFilter
from hud.mail.services.scheduling import schedule_mail
from hud.mail.services.subscriptions import subscribe
from tests.support.scenes import START
from tests.support.work import drain

MONDAY_AFTER = START + timedelta(days=14, hours=1)
"""16 March 2026, 01:00 UTC: an hour after the second week of a scene."""


def beat(synced=True):
    if synced:
        Repository.objects.update(polled_at=timezone.now())
    schedule_mail()
    drain()


def add_list(scene, address="team@example.com", schedule=(0, 8, "UTC"), owner=None, **chosen):
    return subscribe(scene.repository, address, ReportFilter(**chosen), schedule, owner, is_list=True)


def states():
    return list(Message.objects.order_by("id").values_list("state", flat=True))
