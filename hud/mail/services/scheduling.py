"""Queues the mail that is due. Callers may run concurrently, since each step is claimed by a conditional update."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from hud.ci.models import Job
from hud.core.analysis.weeks import last_whole_week, latest_due_week, next_due_time, week_end, week_start
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.mail.models import AlertChannel, Message, ReportFilter, Subscription, WeeklyReport
from hud.mail.services import outbox, reports
from hud.mail.services.subscriptions import delete_unconfirmed
from hud.sync.queries.gaps import is_catching_up

ALERT_CHECK_INTERVAL = timedelta(seconds=30)
BREAK = timedelta(minutes=5)
"""A longer gap between two checks means that the scheduler was down."""


def schedule_mail() -> None:
    """Queue the subscribers' reports that are due, the archive's reports, and the search for alerts."""
    now = timezone.now()
    for subscription in Subscription.objects.filter(next_at__lte=now).select_related("repository"):
        _schedule_report(subscription, now)
    _publish_reports(now)
    _schedule_alerts(now)


@transaction.atomic
def _schedule_report(subscription: Subscription, now: datetime) -> None:
    """Record a subscription's due message, queue its report, and move it on to the next week.

    After weeks of downtime, only the latest report is sent.
    """
    row = Subscription.objects.filter(pk=subscription.pk, next_at=subscription.next_at)
    if not row.update(next_at=next_due_time(now, *subscription.schedule, settings.HUD_WEEK_START)):
        return
    repository = subscription.repository
    week = latest_due_week(now, *subscription.schedule, settings.HUD_WEEK_START)
    report = reports.weekly_report(repository, week, subscription.filter)
    once_per = week, subscription.filter_digest
    outbox.record_message(
        repository, Message.Kind.REPORT, subscription.address, *once_per, subscription=subscription, report=report
    )
    reports.request_build(report)


def _publish_reports(now: datetime) -> None:
    """Queue last week's archive reports for each repository that has synced that week and has none yet."""
    week = last_whole_week(now, settings.HUD_WEEK_START)
    whole = WeeklyReport.objects.filter(
        week=week, purpose=WeeklyReport.Purpose.WEEKLY, filter_digest=ReportFilter().digest
    )
    in_week = Job.objects.filter(repository=OuterRef("pk"), created_at__range=(week_start(week), week_end(week)))
    polled = Q(since__lt=week_end(week), polled_at__gte=week_end(week))
    synced = Repository.objects.filter(polled | Q(Exists(in_week), local=True))
    for repository in synced.exclude(pk__in=whole.values("repository_id")):
        if not is_catching_up(repository, week_end(week)):
            reports.publish_reports(repository, week)
            reports.delete_old_previews()
            delete_unconfirmed()


def _schedule_alerts(now: datetime) -> None:
    """Queue the search for alerts in each repository that has a channel due for a check."""
    waiting = AlertChannel.objects.filter(Q(looked_at=None) | Q(looked_at__lte=now - ALERT_CHECK_INTERVAL))
    for repository in Repository.objects.filter(pk__in=waiting.values("repository_id")):
        with transaction.atomic():
            channels = waiting.filter(repository=repository)
            channels.exclude(looked_at__gte=now - BREAK).update(awake_since=now)
            if channels.update(looked_at=now):
                queue.requeue([queue.new_work(repository, WorkKind.FIND_ALERTS, "", Priority.BOT, needs_github=False)])
