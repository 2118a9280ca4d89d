"""Sends one message, at most once.

It is marked as being sent just before the bytes that commit it go out. A worker that finds this mark cannot know
whether the server took the message, so it records that and does not send it again.
"""

import os
from collections.abc import Callable
from datetime import timedelta
from email.message import EmailMessage
from email.utils import parseaddr

from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.db.models import F
from django.utils import timezone

from hud.accounts.queries import may_administer, visible_repositories
from hud.accounts.services.permissions import confirm_access, github_account
from hud.core.models import Repository, Work
from hud.core.services import queue
from hud.core.services.encryption import WrongKeyError, decrypt
from hud.mail.models import Message
from hud.mail.services.composing import build_email, slack_text
from ingest.parsers.text import storable
from ingest.sources.delivery import DeferredError, RefusedError, UnconfirmedError
from ingest.sources.slack import post_text
from ingest.sources.smtp import send_mail

State = Message.State
RETRY_SECONDS = (3, 15, 60, 300, 900, 1800, 3600)
"""The last is repeated."""
MAX_TRIES = 54
"""About two days."""
TURN = timedelta(seconds=10)


def send_message(work: Work) -> None:
    rows = Message.objects.select_related("repository", "subscription__owner", "channel__owner", "report")
    message = rows.filter(pk=work.key).first()
    if not message:
        return
    if message.state == State.SENDING:
        _move(message, State.UNCONFIRMED, "the worker stopped while it was handing the message over")
    elif message.state == State.WAITING:
        if _follows_another(message):
            queue.postpone(work, TURN)
        elif try_delivery(message, MAX_TRIES) == State.WAITING:
            queue.postpone(work, timedelta(seconds=RETRY_SECONDS[min(message.tries, len(RETRY_SECONDS) - 1)]))


def try_delivery(message: Message, most_tries: int = 1) -> str:
    """Makes one try, and returns the message's state."""
    try:
        reason = _why_withheld(message)
        if reason:
            _move(message, State.WITHHELD, reason)
        else:
            _transmit(message, lambda: _move(message, State.SENDING))
    except DeferredError as error:
        Message.objects.filter(pk=message.pk).update(tries=F("tries") + 1)
        _move(message, State.WAITING if message.tries + 1 < most_tries else State.FAILED, str(error))
    except RefusedError as error:
        _move(message, State.REFUSED, str(error))
    except UnconfirmedError as error:
        _move(message, State.UNCONFIRMED, str(error))
    return message.state


def _transmit(message: Message, commit: Callable[[], bool]) -> None:
    if message.channel and message.channel.sealed_url:
        try:
            url = decrypt(message.channel.sealed_url)
        except WrongKeyError:
            raise DeferredError("the webhook was stored under another HUD_SECRET_KEY; add it again") from None
        post_text(url, slack_text(message), commit)
    elif server := settings.HUD_MAIL_SERVER:
        sender = parseaddr(settings.HUD_EMAIL_FROM)[1]
        send_mail(server, sender, message.address, build_email(message).as_bytes(), commit)
    else:
        _move(message, State.SAVED, _save(message, build_email(message)))
    if message.state == State.SENDING:
        # Not conditional: a worker that took this one for dead may have called it unconfirmed meanwhile.
        message.state = State.SENT
        Message.objects.filter(pk=message.pk).update(state=State.SENT, detail="", changed_at=timezone.now())


def _save(message: Message, email: EmailMessage) -> str:
    """Doing it twice writes the same file."""
    path = settings.HUD_DATA_DIR / "mail" / f"{message.created_at:%Y-%m-%d}-{message.kind}-{message.pk}.eml"
    partial = path.with_suffix(f".{os.getpid()}.part")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial.write_bytes(email.as_bytes())
        partial.replace(path)
    except OSError as error:
        raise DeferredError(f"{path} cannot be written ({error.strerror})") from error
    return str(path)


def _move(message: Message, state: Message.State, detail: str = "") -> bool:
    """Conditional, so that of two workers only one starts to send."""
    changes = {"state": state, "detail": storable(detail), "changed_at": timezone.now()}
    moved = bool(Message.objects.filter(pk=message.pk, state=message.state).update(**changes))
    if moved:
        message.state = state
        message.detail = detail
    return moved


def _follows_another(message: Message) -> bool:
    """An alert's end must not overtake its start."""
    unsent = Message.objects.filter(pk__lt=message.pk, state__in=(State.WAITING, State.SENDING))
    return message.alert_id is not None and unsent.filter(alert_id=message.alert_id).exists()


def _why_withheld(message: Message) -> str:
    """Rights are asked for now: the repository may have become private, or its reader may have left."""
    repository = message.repository
    source = message.channel or message.subscription
    if message.kind == Message.Kind.ON_REQUEST:
        return ""
    if source is None:
        return "it was unsubscribed"
    for_others = message.subscription is None or message.subscription.is_list
    if _may_send(source.owner, repository, for_others):
        return ""
    if source.owner is None:
        return "only people who are signed in and may read this repository get its report"
    reason = f"{source.owner.username} may no longer {'administer' if for_others else 'read'} this repository"
    if source.owner.is_active and github_account(source.owner.pk):
        confirm_access(source.owner, repository)
        if _may_send(source.owner, repository, for_others):
            return ""
        raise DeferredError(f"{reason}, or GitHub cannot be asked")
    return reason


def _may_send(owner: User | None, repository: Repository, for_others: bool) -> bool:
    if visible_repositories(AnonymousUser()).filter(pk=repository.pk).exists():
        return True
    if owner is None or not owner.is_active:
        return False
    return may_administer(owner, repository) if for_others else repository in visible_repositories(owner)
