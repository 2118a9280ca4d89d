"""The administrators' pages: alert channels, and what became of each message."""

from datetime import timedelta
from urllib.parse import urlsplit

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_administer
from hud.accounts.views.decorators import requires
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.mail.forms import ChannelForm
from hud.mail.models import FAILED_STATES, AlertChannel, Message
from hud.mail.services import outbox
from hud.mail.services.alerts import add_channel, send_test_alert
from hud.mail.views.base import mail_setup, queued_text, with_last_messages
from hud.ui.views.base import render_page, repository_page
from hud.ui.views.tables import build_table

RECENT = timedelta(days=7)


@repository_page
@requires(may_administer)
def alerts_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """List the alert channels, and add one."""
    form = ChannelForm(repository, request.POST if request.method == "POST" else None)
    if form.is_valid():
        assert isinstance(request.user, User)
        fields = form.cleaned_data
        recipient = fields["address"] or urlsplit(fields["webhook"]).hostname
        gpu, test_owner = fields.get("gpu", ""), fields.get("owner", "")
        add_channel(repository, request.user, recipient, fields["topics"], gpu, fields["webhook"], test_owner)
        messages.success(request, f"Alerts go to {recipient} from now on.")
        return redirect(request.path)
    channels = with_last_messages(AlertChannel.objects.filter(repository=repository).order_by("id"), "channel")
    return render_page(request, repository, "mail/alerts.html", form=form, channels=channels, mail=mail_setup())


@require_POST
@repository_page
@requires(may_administer)
def change_channel(request: HttpRequest, repository: Repository, channel_id: int) -> HttpResponseBase:
    """Remove an alert channel, or send it a test."""
    channel = get_object_or_404(AlertChannel, repository=repository, pk=channel_id)
    if request.POST.get("action") == "remove":
        channel.delete()
        messages.success(request, f"Alerts no longer go to {channel.address}.")
        return redirect(page_url(repository, "alerts"))
    send_test_alert(channel)
    notify_workers_on_commit()
    posted = f"A test is on its way to {channel.address}."
    messages.success(request, posted if channel.sealed_url else queued_text("A test", channel.address))
    return redirect(page_url(repository, "sent-mail"))


@repository_page
@requires(may_administer)
def sent_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """List the messages, with what became of each."""
    sent = Message.objects.filter(repository=repository)
    recent = sent.filter(created_at__gte=timezone.now() - RECENT)
    return render_page(
        request,
        repository,
        "mail/sent.html",
        mail=mail_setup(),
        sent=build_table(
            request, sent.select_related("report").defer("report__content").order_by("-created_at", "-id"), {}
        ),
        failed=recent.filter(state__in=FAILED_STATES).count(),
        waiting=recent.filter(state__in=(Message.State.WAITING, Message.State.SENDING)).count(),
    )


@require_POST
@repository_page
@requires(may_administer)
def resend_message_view(request: HttpRequest, repository: Repository, message_id: int) -> HttpResponseBase:
    """Queue a failed message again."""
    outbox.resend_message(get_object_or_404(Message, repository=repository, pk=message_id))
    notify_workers_on_commit()
    return redirect(page_url(repository, "sent-mail"))
