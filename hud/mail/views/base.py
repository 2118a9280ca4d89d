"""What the pages about email share."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.db.models import Max
from django.http import HttpRequest

from hud.bot.services.links import base_url
from hud.core.models import Repository
from hud.core.services.throttle import Throttle, ThrottledError
from hud.core.tasks.notify import notify_workers_on_commit
from hud.mail.models import AlertChannel, Message, ReportFilter, Subscription
from hud.mail.services.subscriptions import send_test_report
from ingest.sources.smtp import LOCAL_HOSTS

TEST_MESSAGE_THROTTLE = Throttle("tests to this address", 10, timedelta(hours=1))
Recipient = TypeVar("Recipient", Subscription, AlertChannel)


@dataclass(frozen=True)
class MailSetup:
    server: bool
    folder: Path
    base_url: str

    @property
    def links_are_local(self) -> bool:
        return urlsplit(self.base_url).hostname in LOCAL_HOSTS


def mail_setup() -> MailSetup:
    return MailSetup(settings.HUD_MAIL_SERVER is not None, settings.HUD_DATA_DIR / "mail", base_url())


def queued_text(what: str, address: str) -> str:
    if settings.HUD_MAIL_SERVER:
        return f"{what} is on its way to {address}."
    return f"{what} for {address} is being saved as a file, since no mail server is set."


def request_test_report(
    request: HttpRequest, repository: Repository, address: str, chosen: ReportFilter, subscription: Subscription | None
) -> None:
    try:
        TEST_MESSAGE_THROTTLE.spend(address)
    except ThrottledError as error:
        messages.error(request, str(error))
        return
    send_test_report(repository, address, chosen, subscription)
    notify_workers_on_commit()
    messages.success(request, queued_text("A test", address))


def with_last_messages(rows: Iterable[Recipient], field: str) -> list[tuple[Recipient, Message | None]]:
    listed = list(rows)
    last = dict(Message.objects.filter(**{f"{field}__in": listed}).values_list(field).annotate(Max("id")))
    found = Message.objects.in_bulk(last.values())
    return [(row, found.get(last.get(row.pk))) for row in listed]
