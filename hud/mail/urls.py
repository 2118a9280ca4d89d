"""The URLs of this feature's pages. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.mail.services.links import CONFIRM, STOP_ALERTS, UNSUBSCRIBE
from hud.mail.views import alerts, reports, signed_links, subscriptions

account_pages = [
    path(f"mail/{CONFIRM}/<int:key>/<token>", signed_links.confirm_page, name="confirm-subscription"),
    path(f"mail/{UNSUBSCRIBE}/<int:key>/<token>", signed_links.unsubscribe_page, name="unsubscribe"),
    path(f"mail/{STOP_ALERTS}/<int:key>/<token>", signed_links.stop_alerts_page, name="stop-alerts"),
]
repository_pages = [
    path("reports", reports.reports_page, name="reports"),
    path("reports/<int:report_id>", reports.archived_page, name="report"),
    path("reports/<int:report_id>/email", reports.email_page, name="report-email"),
    path("reports/<int:report_id>/email.txt", reports.text_page, name="report-text"),
    path("health", reports.health_page, name="health"),
    path("subscriptions", subscriptions.subscriptions_page, name="subscriptions"),
    path("subscriptions/<int:subscription_id>", subscriptions.change_subscription, name="change-subscription"),
    path("alerts", alerts.alerts_page, name="alerts"),
    path("alerts/<int:channel_id>", alerts.change_channel, name="change-channel"),
    path("sent", alerts.sent_page, name="sent-mail"),
    path("sent/<int:message_id>/again", alerts.resend_message_view, name="send-again"),
]
