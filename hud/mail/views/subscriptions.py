"""The page on which people subscribe to the report, preview it and send a test."""

from datetime import timedelta

from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from hud.accounts.queries import may_administer
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.services.throttle import Throttle, ThrottledError, client_ip
from hud.core.tasks.notify import notify_workers_on_commit
from hud.mail.forms import FilterForm, SubscriptionForm, common_zones
from hud.mail.models import Subscription
from hud.mail.services.reports import preview_report, request_build
from hud.mail.services.subscriptions import subscribe
from hud.mail.views.base import mail_setup, queued_text, request_test_report, with_last_messages
from hud.ui.views.base import DEFAULT_GPU, render_page, repository_page
from hud.ui.views.tables import build_table

# Anyone may ask, so the form must not be a way to flood a mailbox or the workers.
THROTTLE_BY_IP = Throttle("subscriptions from your network", 20, timedelta(hours=1))
THROTTLE_BY_EMAIL = Throttle("requests to confirm this address", 5, timedelta(days=1))
PREVIEW_THROTTLE = Throttle("previews", 30, timedelta(hours=1))


@repository_page
def subscriptions_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """List the subscriptions that the user may change, and take the form for a new one."""
    administers = may_administer(request.user, repository)
    status = 200
    initial = {
        "gpu": request.GET.get("gpu", DEFAULT_GPU),
        "branch": request.GET.get("branch"),
        "owner": request.GET.get("owner"),
    }
    initial_workflows = {"workflow": request.GET.getlist("workflow")}
    data = request.POST if request.method == "POST" else None
    form = SubscriptionForm(repository, data, may_add_lists=administers, initial=initial | initial_workflows)
    try:
        next_page = _handle_post(request, repository, form, administers) if data else None
        if next_page:
            return next_page
    except ThrottledError as error:
        messages.error(request, str(error))
        status = 429
    subscriptions = build_table(request, _editable_subscriptions(request, repository).order_by("address", "id"), {})
    response = render_page(
        request,
        repository,
        "mail/subscriptions.html",
        form=form,
        mail=mail_setup(),
        time_zones=common_zones(),
        subscriptions=subscriptions,
        rows=with_last_messages(subscriptions.rows, "subscription"),
    )
    response.status_code = status
    return response


def _handle_post(
    request: HttpRequest, repository: Repository, form: SubscriptionForm, administers: bool
) -> HttpResponseBase | None:
    """Preview, send a test or subscribe, by the button that was pressed. Return None to show the form again."""
    action = request.POST.get("action")
    user = request.user if isinstance(request.user, User) else None
    if action == "preview":
        filter_form = FilterForm(repository, request.POST)
        if filter_form.is_valid():
            PREVIEW_THROTTLE.spend(user or client_ip(request))
            report = preview_report(repository, filter_form.chosen)
            request_build(report)
            notify_workers_on_commit()
            return redirect(page_url(repository, "report", report.pk))
    if not form.is_valid():
        return None
    email = form.cleaned_data["address"]
    if action == "test" and administers:
        request_test_report(request, repository, email, form.chosen, None)
        # The form stays filled in, for subscribing next.
        return None
    if not administers:
        THROTTLE_BY_IP.spend(client_ip(request))
        THROTTLE_BY_EMAIL.spend(email)
    subscription = subscribe(
        repository, email, form.chosen, form.schedule, user, is_list=form.cleaned_data.get("is_list", False)
    )
    notify_workers_on_commit()
    if subscription.next_at:
        messages.success(request, f"{email} gets the report on {subscription.schedule_text}.")
    else:
        messages.success(request, f"{queued_text('A link to confirm', email)} Reports start once it is opened.")
    return redirect(request.path)


@require_POST
@repository_page
def change_subscription(request: HttpRequest, repository: Repository, subscription_id: int) -> HttpResponseBase:
    """Remove a subscription, or send a test to a confirmed one."""
    subscription = get_object_or_404(_editable_subscriptions(request, repository), pk=subscription_id)
    if request.POST.get("action") == "remove":
        subscription.delete()
        messages.success(request, f"{subscription.address} is unsubscribed.")
    elif subscription.next_at:
        request_test_report(request, repository, subscription.address, subscription.filter, subscription)
    return redirect(page_url(repository, "subscriptions"))


def _editable_subscriptions(request: HttpRequest, repository: Repository) -> QuerySet[Subscription]:
    """Return all of the repository's subscriptions for an administrator, and for anyone else only theirs."""
    subscriptions = Subscription.objects.filter(repository=repository)
    if may_administer(request.user, repository):
        return subscriptions
    return (
        subscriptions.filter(owner=request.user, is_list=False)
        if isinstance(request.user, User)
        else subscriptions.none()
    )
