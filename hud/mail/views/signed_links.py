"""The pages that links in messages lead to. They need no account, and opening one changes nothing."""

from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt

from hud.core.tasks.notify import notify_workers_on_commit
from hud.mail.models import AlertChannel, Subscription
from hud.mail.services.links import CONFIRM, STOP_ALERTS, UNSUBSCRIBE, link_signature, signed_path, was_sent_to
from hud.mail.services.subscriptions import CONFIRM_WITHIN, confirm_subscription
from hud.mail.views.base import mail_setup, request_test_report


def confirm_page(request: HttpRequest, key: int, token: str) -> HttpResponseBase:
    """Ask to confirm a subscription, and confirm it on POST. Once it is confirmed, offer a test and a way to end it."""
    unexpired = Subscription.objects.exclude(next_at=None, created_at__lt=timezone.now() - CONFIRM_WITHIN)
    subscription = unexpired.filter(pk=key).first()
    if not subscription or not constant_time_compare(token, link_signature(CONFIRM, subscription)):
        return _invalid_link(request, True) if subscription else _outdated_link(request, CONFIRM, key, token, 404)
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
        return _invalid_link(request, True) if row else _outdated_link(request, UNSUBSCRIBE, key, token, 200)
    what = f"the weekly report of {row.repository.full_name} ({row.filter.label})"
    return _ask_or_delete(request, [row], what, row.is_list)


@csrf_exempt
def stop_alerts_page(request: HttpRequest, key: int, token: str) -> HttpResponse:
    """Ask whether to stop an email address's alerts, and delete all its channels in the repository on POST."""
    rows = [row for row in AlertChannel.objects.filter(sealed_url="") if was_sent_to(row, STOP_ALERTS, key, token)]
    if not rows:
        return _invalid_link(request, AlertChannel.objects.filter(pk=key).exists())
    return _ask_or_delete(request, rows, f"the alerts of {rows[0].repository.full_name}", True)


def _ask_or_delete(
    request: HttpRequest, rows: Sequence[Subscription | AlertChannel], what: str, is_shared: bool
) -> HttpResponse:
    """Delete the rows on POST, and otherwise ask. `is_shared` warns that others may get these messages too."""
    done = request.method == "POST"
    if done:
        for row in rows:
            row.delete()
    context = {"row": rows[0], "what": what, "is_shared": is_shared, "done": done}
    return render(request, "mail/unsubscribe.html", context)


def _outdated_link(request: HttpRequest, action: str, key: int, token: str, status_if_ended: int) -> HttpResponse:
    """Answer a link whose subscription is gone, with those that its recipient still has.

    Confirming a report a second time leaves one subscription, so the other's link finds no row.
    """
    active = Subscription.objects.exclude(next_at=None).select_related("repository").order_by("id")
    rows = [row for row in active if was_sent_to(row, action, key, token)]
    if not rows:
        return _invalid_link(request, False, status_if_ended)
    current = [(row, signed_path(UNSUBSCRIBE, row)) for row in rows]
    return render(request, "mail/gone.html", {"address": rows[0].address, "current": current})


def _invalid_link(request: HttpRequest, is_damaged: bool, status: int = 200) -> HttpResponse:
    """Say that the link's signature is wrong, or that its row is gone. Unsubscribing twice succeeds."""
    return render(request, "mail/gone.html", {"is_damaged": is_damaged}, status=404 if is_damaged else status)
