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

from hud.core.links import base_url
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
    """Whether a mail server is set, where emails are saved without one, and where their links lead."""

    server: bool
    folder: Path
    base_url: str

    @property
    def links_are_local(self) -> bool:
        """Whether the links in messages work only on this machine."""
        return urlsplit(self.base_url).hostname in LOCAL_HOSTS


def mail_setup() -> MailSetup:
    """Read the mail setup from the settings."""
    return MailSetup(settings.HUD_MAIL_SERVER is not None, settings.HUD_DATA_DIR / "mail", base_url())


def queued_text(what: str, address: str) -> str:
    """Tell the user that a message is being sent, or being saved as a file."""
    if settings.HUD_MAIL_SERVER:
        return f"{what} is on its way to {address}."
    return f"{what} for {address} is being saved as a file, since no mail server is set."


def request_test_report(
    request: HttpRequest, repository: Repository, address: str, chosen: ReportFilter, subscription: Subscription | None
) -> None:
    """Queue a test report, unless the recipient has had too many, and show the outcome on the next page."""
    try:
        TEST_MESSAGE_THROTTLE.spend(address)
    except ThrottledError as error:
        messages.error(request, str(error))
        return
    send_test_report(repository, address, chosen, subscription)
    notify_workers_on_commit()
    messages.success(request, queued_text("A test", address))


def with_last_messages(rows: Iterable[Recipient], field: str) -> list[tuple[Recipient, Message | None]]:
    """Pair each subscription or channel with its newest message. `field` is the message's foreign key to it."""
    listed = list(rows)
    last_ids = dict(Message.objects.filter(**{f"{field}__in": listed}).values_list(field).annotate(Max("id")))
    messages_by_id = Message.objects.in_bulk(last_ids.values())
    return [(row, messages_by_id.get(last_ids.get(row.pk))) for row in listed]
