"""Tells a waiver's owner by email that it is about to expire, or that it has ended by itself."""

from contextlib import suppress

from django.contrib.auth.models import AnonymousUser, User
from django.db import transaction

from hud.accounts.queries import visible_repositories
from hud.core.links import page_url
from hud.mail.models import Message, Subscription
from hud.mail.services import outbox
from hud.mail.services.email_addresses import normalize_email
from hud.mail.services.report.content import one_line
from hud.triage.models import Waiver
from hud.triage.queries.waivers import expiring_waivers

UNNAMED = "A waiver that you own"


def expiry_text(waiver: Waiver) -> str:
    """Say when a waiver expires, and what to do about it."""
    return (
        f"Expires {waiver.expires_at:%d %b %H:%M} UTC. Fix the failure or renew the waiver, or PRs are blocked again."
    )


def waiver_path(waiver: Waiver) -> str:
    """Return the path of a waiver's row on the page of waivers."""
    return f"{page_url(waiver.repository, 'waivers')}#waiver-{waiver.pk}"


def warn_of_expiring_waivers() -> None:
    """Queue one warning for each waiver that is about to expire."""
    for waiver in expiring_waivers(Waiver.objects.filter(warned=False).select_related("repository")):
        with transaction.atomic():
            if Waiver.objects.filter(pk=waiver.pk, warned=False, expires_at=waiver.expires_at).update(warned=True):
                notify_owner(waiver, "Waiver expires soon", expiry_text(waiver))


def notify_owner(waiver: Waiver, headline: str, detail: str) -> None:
    """Queue an email to the waiver's owner, if that is an address, or an account with a confirmed subscription.

    It names the test only to someone who may read the repository.
    """
    repository = waiver.repository
    account = User.objects.filter(username__iexact=waiver.owner, is_active=True).first()
    address = _address_of(waiver.owner, account)
    if not address:
        return
    may_read = visible_repositories(account or AnonymousUser()).filter(pk=repository.pk).exists()
    title = one_line(waiver.test or waiver.job_name) if may_read else UNNAMED
    words = {"headline": headline, "title": title, "detail": detail, "path": waiver_path(waiver)}
    outbox.queue_messages(repository, [outbox.record_message(repository, Message.Kind.WAIVER, address, words=words)])


def _address_of(owner: str, account: User | None) -> str | None:
    """Return the owner's email address. Accounts have none, but their own subscriptions do."""
    with suppress(ValueError):
        return normalize_email(owner)
    own = Subscription.objects.filter(owner=account, is_list=False, next_at__isnull=False).order_by("-created_at")
    return own.values_list("address", flat=True).first() if account else None
