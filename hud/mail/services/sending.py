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
from django.db.models import F, Q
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
"""How long a message waits for an earlier one about the same alert."""


def send_message(work: Work) -> None:
    """Try to deliver a waiting message, and postpone the work if it must be retried."""
    rows = Message.objects.select_related("repository", "subscription__owner", "channel__owner", "report")
    message = rows.filter(pk=work.key).first()
    if not message:
        return
    if message.state == State.SENDING:
        _set_state(message, State.UNCONFIRMED, "the worker stopped while sending")
    elif message.state == State.WAITING:
        if _follows_another(message):
            queue.postpone(work, TURN)
        elif try_delivery(message, MAX_TRIES) == State.WAITING:
            queue.postpone(work, timedelta(seconds=RETRY_SECONDS[min(message.tries, len(RETRY_SECONDS) - 1)]))


def try_delivery(message: Message, most_tries: int = 1) -> str:
    """Try once to deliver the message, and return its new state. It fails permanently after `most_tries`."""
    try:
        reason = _why_withheld(message)
        if reason:
            _set_state(message, State.WITHHELD, reason)
        else:
            _transmit(message, lambda: _set_state(message, State.SENDING))
    except DeferredError as error:
        Message.objects.filter(pk=message.pk).update(tries=F("tries") + 1)
        _set_state(message, State.WAITING if message.tries + 1 < most_tries else State.FAILED, str(error))
    except RefusedError as error:
        _set_state(message, State.REFUSED, str(error))
    except UnconfirmedError as error:
        _set_state(message, State.UNCONFIRMED, str(error))
    return message.state


def _transmit(message: Message, commit: Callable[[], bool]) -> None:
    """Post the message to its webhook, send it by SMTP, or save it as a file if there is no mail server.

    `commit` is called just before the point of no return, and returns False if another worker got there first.
    """
    if message.channel and message.channel.sealed_url:
        try:
            url = decrypt(message.channel.sealed_url)
        except WrongKeyError:
            raise DeferredError("the webhook was stored under another HUD_SECRET_KEY; add it again") from None
        post_text(url, slack_text(message), commit)
    elif settings.HUD_MAIL_SERVER:
        sender = parseaddr(settings.HUD_EMAIL_FROM)[1]
        send_mail(settings.HUD_MAIL_SERVER, sender, message.address, build_email(message).as_bytes(), commit)
    else:
        _set_state(message, State.SAVED, _save_as_file(message, build_email(message)))
    if message.state == State.SENDING:
        # Not conditional: a worker that took this one for dead may have called it unconfirmed meanwhile.
        message.state = State.SENT
        Message.objects.filter(pk=message.pk).update(state=State.SENT, detail="", changed_at=timezone.now())


def _save_as_file(message: Message, email: EmailMessage) -> str:
    """Save the email in the data folder, and return its path. Doing it twice writes the same file."""
    path = settings.HUD_DATA_DIR / "mail" / f"{message.created_at:%Y-%m-%d}-{message.kind}-{message.pk}.eml"
    partial = path.with_suffix(f".{os.getpid()}.part")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial.write_bytes(email.as_bytes())
        partial.replace(path)
    except OSError as error:
        raise DeferredError(f"{path} cannot be written ({error.strerror})") from error
    return str(path)


def _set_state(message: Message, state: Message.State, detail: str = "") -> bool:
    """Change the message's state, and return False if another worker has changed it first."""
    changes = {"state": state, "detail": storable(detail), "changed_at": timezone.now()}
    moved = bool(Message.objects.filter(pk=message.pk, state=message.state).update(**changes))
    if moved:
        message.state = state
        message.detail = detail
    return moved


def _follows_another(message: Message) -> bool:
    """Return whether an earlier message about the same alert is still unsent.

    An alert's end must not overtake its start, and a digest may have either.
    """
    unsent = Message.objects.filter(pk__lt=message.pk, state__in=(State.WAITING, State.SENDING))
    if message.channel_id and "items" in message.words:
        return unsent.filter(channel_id=message.channel_id).exists()
    related = Q(alert_id=message.alert_id) | Q(channel_id=message.channel_id, words__has_key="items")
    return message.alert_id is not None and unsent.filter(related).exists()


def _why_withheld(message: Message) -> str:
    """Return why the message may no longer be sent, or "" if it may.

    Permissions are checked now: the repository may have become private, or its reader may have left.
    """
    repository = message.repository
    source = message.channel or message.subscription
    if message.kind == Message.Kind.ON_REQUEST:
        return ""
    if repository.hidden:
        return "the repository is hidden: GitHub no longer shows it"
    if source is None:
        return "" if message.kind == Message.Kind.WAIVER else "it was unsubscribed"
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
    """Return whether the repository is public, or the owner may read it. Sending to others needs an administrator."""
    if visible_repositories(AnonymousUser()).filter(pk=repository.pk).exists():
        return True
    if owner is None or not owner.is_active:
        return False
    return may_administer(owner, repository) if for_others else repository in visible_repositories(owner)
