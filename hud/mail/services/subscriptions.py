"""Subscribing, confirming and sending a test."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from hud.core.analysis.weeks import due_time, latest_due_week, next_due_time
from hud.core.models import Repository
from hud.mail.models import Message, ReportFilter, Subscription
from hud.mail.services import outbox
from hud.mail.services.reports import preview_report, request_build

CONFIRM_WITHIN = timedelta(days=7)


@transaction.atomic
def subscribe(
    repository: Repository,
    address: str,
    chosen: ReportFilter,
    schedule: tuple[int, int, str],
    owner: User | None = None,
    *,
    is_list: bool = False,
) -> Subscription:
    """Create a subscription, and queue the request to confirm it.

    A mailing list needs no confirmation, nor does an email address that this user has confirmed before.
    """
    weekday, hour, time_zone = schedule
    subscription = Subscription.objects.create(
        repository=repository,
        address=address,
        owner=owner,
        is_list=is_list,
        weekday=weekday,
        hour=hour,
        time_zone=time_zone,
        created_at=timezone.now(),
        **chosen.fields,
    )
    confirmed = Subscription.objects.filter(address=address, is_list=False).exclude(next_at=None)
    if is_list or (owner and confirmed.filter(owner=owner).exists()):
        return confirm_subscription(subscription)
    message = outbox.record_message(repository, Message.Kind.CONFIRMATION, address, subscription=subscription)
    outbox.queue_messages(repository, [message])
    return subscription


@transaction.atomic
def confirm_subscription(subscription: Subscription) -> Subscription:
    """Start a subscription by scheduling its first report.

    If the email address has this report already, that subscription takes the new schedule, so its unsubscribe links
    stay good.
    """
    if subscription.next_at:
        return subscription
    now = timezone.now()
    same = Subscription.objects.filter(
        repository=subscription.repository, address=subscription.address, filter_digest=subscription.filter_digest
    )
    subscription.next_at = next_due_time(now, *subscription.schedule, settings.HUD_WEEK_START)
    earlier = same.exclude(next_at=None).first()
    if earlier:
        # Moving from Friday to Monday in midweek must not skip a week.
        owed = latest_due_week(earlier.next_at or now, *earlier.schedule, settings.HUD_WEEK_START)
        subscription.next_at = due_time(owed, *subscription.schedule)
        same.filter(pk=subscription.pk).delete()
        subscription.pk = earlier.pk
    subscription.save()
    return subscription


@transaction.atomic
def send_test_report(
    repository: Repository, address: str, chosen: ReportFilter, subscription: Subscription | None
) -> None:
    """Queue a preview of the report for one email address. Only administrators send one without a subscription."""
    report = preview_report(repository, chosen)
    kind = Message.Kind.TEST if subscription else Message.Kind.ON_REQUEST
    outbox.record_message(repository, kind, address, report=report, subscription=subscription)
    request_build(report)


def delete_unconfirmed() -> None:
    """Delete the subscriptions that were not confirmed in time."""
    Subscription.objects.filter(next_at=None, created_at__lt=timezone.now() - CONFIRM_WITHIN).delete()
