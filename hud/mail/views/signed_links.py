"""The pages that links in messages lead to. They need no account, and opening one changes nothing."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt

from hud.core.tasks.notify import notify_workers_on_commit
from hud.mail.models import AlertChannel, Subscription
from hud.mail.services.links import CONFIRM, STOP_ALERTS, UNSUBSCRIBE, link_signature, signed_path
from hud.mail.services.subscriptions import CONFIRM_WITHIN, confirm_subscription
from hud.mail.views.base import mail_setup, request_test_report


def confirm_page(request: HttpRequest, key: int, token: str) -> HttpResponseBase:
    """Ask to confirm a subscription, and confirm it on POST. Once it is confirmed, offer a test and a way to end it."""
    unexpired = Subscription.objects.exclude(next_at=None, created_at__lt=timezone.now() - CONFIRM_WITHIN)
    subscription = unexpired.filter(pk=key).first()
    if not subscription or not constant_time_compare(token, link_signature(CONFIRM, subscription)):
        return _invalid_link(request, bool(subscription), 404)
    if request.method != "POST":
        context = {
            "subscription": subscription,
            "unsubscribe_path": signed_path(UNSUBSCRIBE, subscription),
            "mail": mail_setup(),
        }
        return render(request, "mail/confirm.html", context)
    if subscription.next_at and request.POST.get("action") == "test":
        request_test_report(request, subscription.repository, subscription.address, subscription.filter, subscription)
    else:
        subscription = confirm_subscription(subscription)
        notify_workers_on_commit()
    return redirect(signed_path(CONFIRM, subscription))


# A mailbox provider's one-click request carries no cookie. The signature is the proof.
@csrf_exempt
def unsubscribe_page(request: HttpRequest, key: int, token: str) -> HttpResponse:
    """Ask whether to end a subscription, and delete it on POST."""
    row = Subscription.objects.filter(pk=key).first()
    if not row or not constant_time_compare(token, link_signature(UNSUBSCRIBE, row)):
        return _invalid_link(request, bool(row))
    return _ask_or_delete(
        request, row, f"the weekly report of {row.repository.full_name} ({row.filter.label})", row.is_list
    )


@csrf_exempt
def stop_alerts_page(request: HttpRequest, key: int, token: str) -> HttpResponse:
    """Ask whether to stop a channel's alerts, and delete the channel on POST."""
    row = AlertChannel.objects.filter(pk=key).first()
    if not row or not constant_time_compare(token, link_signature(STOP_ALERTS, row)):
        return _invalid_link(request, bool(row))
    return _ask_or_delete(request, row, f"the alerts of {row.repository.full_name}", True)


def _ask_or_delete(request: HttpRequest, row: Subscription | AlertChannel, what: str, is_shared: bool) -> HttpResponse:
    """Delete the row on POST, and otherwise ask. `is_shared` warns that others may get these messages too."""
    done = request.method == "POST"
    if done:
        row.delete()
    return render(request, "mail/unsubscribe.html", {"row": row, "what": what, "is_shared": is_shared, "done": done})


def _invalid_link(request: HttpRequest, is_damaged: bool, status: int = 200) -> HttpResponse:
    """Say that the link's signature is wrong, or that its row is gone. Unsubscribing twice succeeds."""
    return render(request, "mail/gone.html", {"is_damaged": is_damaged}, status=404 if is_damaged else status)
