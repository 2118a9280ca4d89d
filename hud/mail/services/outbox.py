"""Records messages, and queues the work of sending them."""

import secrets
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.utils import timezone

from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.mail.models import Message


def record_message(
    repository: Repository, kind: Message.Kind, address: str, *once_per: object, **fields: Any
) -> Message:
    """Store a message to be sent. With `once_per`, return the existing one for this recipient and these values."""
    key = digest_of(kind, address, *once_per) if once_per else secrets.token_hex(16)
    now = timezone.now()
    defaults = {"kind": kind, "address": address, "created_at": now, "changed_at": now, **fields}
    return Message.objects.get_or_create(repository=repository, key=key, defaults=defaults)[0]


def queue_messages(repository: Repository, messages: Iterable[Message]) -> None:
    """Queue the work that sends each message."""
    work = []
    for message in messages:
        kind = WorkKind.ALERT if message.channel_id else WorkKind.EMAIL
        work.append(queue.new_work(repository, kind, message.pk, Priority.BOT, needs_github=False))
    queue.requeue(work)


@transaction.atomic
def resend_message(message: Message) -> None:
    """Queue a failed message again, once a person has decided that it did not arrive."""
    fresh = {"state": Message.State.WAITING, "tries": 0, "detail": "", "changed_at": timezone.now()}
    if message.has_failed and Message.objects.filter(pk=message.pk, state=message.state).update(**fresh):
        queue_messages(message.repository, [message])
