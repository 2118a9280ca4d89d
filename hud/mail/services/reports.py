"""Builds each report once, and then releases the messages that wait for it."""

from dataclasses import asdict
from datetime import date, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from hud.ci.models import Job
from hud.ci.queries.selections import newest_job_time
from hud.core.analysis.weeks import last_whole_week, week_end, week_of
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.mail.models import Message, ReportFilter, WeeklyReport
from hud.mail.queries.health import week_selection
from hud.mail.services import outbox
from hud.mail.services.report.builder import write_report
from hud.sync.queries.gaps import is_catching_up

Purpose = WeeklyReport.Purpose
MAX_SYNC_WAIT = timedelta(hours=1)
"""How long a report waits for syncing to catch up, as after downtime. Then it goes out and names what is missing."""
RECHECK_INTERVAL = timedelta(seconds=5)
PREVIEW_TTL = timedelta(minutes=5)
PREVIEW_RETENTION = timedelta(days=14)


def default_week(repository: Repository) -> date:
    """Return the start of the last whole week, or of the newest job's week if all jobs are older or newer."""
    week = last_whole_week(timezone.now(), settings.HUD_WEEK_START)
    newest = newest_job_time(repository)
    if newest and not Job.objects.filter(repository=repository, created_at__lt=week_end(week)).exists():
        return week_of(newest.date(), settings.HUD_WEEK_START)
    return min(week, week_of(newest.date(), settings.HUD_WEEK_START)) if newest else week


def weekly_report(repository: Repository, week: date, chosen: ReportFilter) -> WeeklyReport:
    """Return the report that everyone with this week and filter shares, creating it unbuilt if there is none."""
    identity = {"repository": repository, "week": week, "filter_digest": chosen.digest, "purpose": Purpose.WEEKLY}
    return WeeklyReport.objects.get_or_create(**identity, defaults={**chosen.fields, "asked_at": timezone.now()})[0]


def preview_report(repository: Repository, chosen: ReportFilter) -> WeeklyReport:
    """Return a preview with this filter from the last few minutes, or create an unbuilt one."""
    now = timezone.now()
    identity = {"repository": repository, "purpose": Purpose.PREVIEW}
    fresh = WeeklyReport.objects.filter(**identity, filter_digest=chosen.digest, asked_at__gt=now - PREVIEW_TTL)
    return fresh.first() or WeeklyReport.objects.create(
        **identity, week=default_week(repository), asked_at=now, **chosen.fields
    )


def request_build(report: WeeklyReport) -> None:
    """Queue the work that builds a report and then sends its messages."""
    queue.requeue([queue.new_work(report.repository, WorkKind.REPORT, report.pk, Priority.BOT, needs_github=False)])


def fill_report(report: WeeklyReport) -> WeeklyReport:
    """Write the report's subject and content into the row, without saving it."""
    content = write_report(report.repository, report.week, report.filter)
    report.subject = content.subject
    report.content = asdict(content)
    report.built_at = timezone.now()
    return report


def build_report(work: Work) -> None:
    """Build a report unless it is built, and queue its waiting messages. A weekly one first waits for syncing."""
    row = WeeklyReport.objects.filter(pk=work.key)
    report = row.select_related("repository").first()
    if not report:
        return
    if not report.built_at:
        may_wait = report.purpose == Purpose.WEEKLY and timezone.now() - report.asked_at < MAX_SYNC_WAIT
        if may_wait and is_catching_up(report.repository, week_end(report.week)):
            queue.postpone(work, RECHECK_INTERVAL)
            return
        fill_report(report)
        row.filter(built_at=None).update(subject=report.subject, content=report.content, built_at=report.built_at)
    outbox.queue_messages(report.repository, report.messages.filter(state=Message.State.WAITING, tries=0))


@transaction.atomic
def publish_reports(repository: Repository, week: date) -> None:
    """Queue a week's reports for the archive: one on everything, and one on each GPU family if there are several."""
    jobs = week_selection(repository, week, ReportFilter()).jobs()
    families = sorted(filter(None, jobs.values_list("gpu", flat=True).distinct()))
    for gpu in ("", *(families if len(families) > 1 else ())):
        request_build(weekly_report(repository, week, ReportFilter(gpu)))


def delete_old_previews() -> None:
    """Delete the previews that are older than `PREVIEW_RETENTION`."""
    WeeklyReport.objects.filter(purpose=Purpose.PREVIEW, asked_at__lt=timezone.now() - PREVIEW_RETENTION).delete()
