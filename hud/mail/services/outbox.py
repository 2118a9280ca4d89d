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
    """With `once_per`, a second message for the same address and values is the first one again."""
    key = digest_of(kind, address, *once_per) if once_per else secrets.token_hex(16)
    now = timezone.now()
    defaults = {"kind": kind, "address": address, "created_at": now, "changed_at": now, **fields}
    return Message.objects.get_or_create(repository=repository, key=key, defaults=defaults)[0]


def queue_messages(repository: Repository, messages: Iterable[Message]) -> None:
    queue.requeue(
        queue.new_work(
            repository, WorkKind.ALERT if item.channel_id else WorkKind.EMAIL, item.pk, Priority.BOT, needs_github=False
        )
        for item in messages
    )


@transaction.atomic
def resend_message(message: Message) -> None:
    """A person has decided that it did not arrive."""
    fresh = {"state": Message.State.WAITING, "tries": 0, "detail": "", "changed_at": timezone.now()}
    if message.has_failed and Message.objects.filter(pk=message.pk, state=message.state).update(**fresh):
        queue_messages(message.repository, [message])
