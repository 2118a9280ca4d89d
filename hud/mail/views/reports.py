"""The archive of reports, and the page that shows their headline metrics for any time."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from hud.core.analysis.formatting import percent_text
from hud.core.links import page_url
from hud.core.models import Repository
from hud.mail.models import ReportFilter, WeeklyReport
from hud.mail.queries.health import CAUSES, failed_gpu_hours, health_metrics
from hud.mail.services.composing import data_uri, report_html, report_text
from hud.ui.views.base import DEFAULT_GPU, filter_bar, render_page, repository_page
from hud.ui.views.tables import build_table


@repository_page
def reports_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the archived reports, under the headline of the latest."""
    built = WeeklyReport.objects.filter(repository=repository).exclude(built_at=None)
    listed = (
        built.exclude(purpose=WeeklyReport.Purpose.PREVIEW).defer("content").order_by("-week", "gpu", "branch", "id")
    )
    reports = build_table(request, listed, {})
    return render_page(request, repository, "mail/reports.html", reports=reports, latest=_latest_report(listed))


def _latest_report(reports: QuerySet[WeeklyReport]) -> WeeklyReport | None:
    """Pick from the newest week: the report on the preferred GPU family, else that on everything, else the first."""
    first = reports.first()
    if not first:
        return None
    newest = reports.filter(week=first.week)
    plain = [item for item in newest if item.filter in (ReportFilter(), ReportFilter(DEFAULT_GPU))]
    return max(plain, key=lambda item: item.gpu, default=first)


@repository_page
def archived_page(request: HttpRequest, repository: Repository, report_id: int) -> HttpResponse:
    """Show one report, or that it is still being written."""
    row = get_object_or_404(WeeklyReport, repository=repository, pk=report_id)
    charts: list[dict[str, Any]] = [{**chart, "source": data_uri(chart)} for chart in row.content.get("charts", ())]
    subscribe = page_url(
        repository,
        "subscriptions",
        gpu=row.gpu or "all",
        branch=row.branch,
        workflow=row.workflows,
        owner=row.test_owner,
    )
    return render_page(
        request,
        repository,
        "mail/report.html",
        row=row,
        report=row.content,
        charts=charts,
        subscribe=subscribe,
        base="",
    )


@repository_page
def email_page(request: HttpRequest, repository: Repository, report_id: int) -> HttpResponse:
    """Show a report as its email's HTML."""
    return HttpResponse(report_html(_built_report_or_404(repository, report_id)))


@repository_page
def text_page(request: HttpRequest, repository: Repository, report_id: int) -> HttpResponse:
    """Show a report as its email's plain text."""
    return HttpResponse(
        report_text(_built_report_or_404(repository, report_id)), content_type="text/plain; charset=utf-8"
    )


def _built_report_or_404(repository: Repository, report_id: int) -> WeeklyReport:
    return get_object_or_404(WeeklyReport, repository=repository, pk=report_id, built_at__isnull=False)


@repository_page
def health_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """Show the report's headline metrics for the chosen filters and days."""
    bar = filter_bar(request, repository, "branch", "gpu", "config", "days", prefer_gpu=True)
    health = health_metrics(bar.selection)
    green_share = health.green.share
    return render_page(
        request,
        repository,
        "mail/health.html",
        bar=bar,
        branch=bar.selection.branch or repository.default_branch,
        health=health,
        failed_gpu_hours=failed_gpu_hours(bar.selection),
        green=None if green_share is None else percent_text(green_share),
        causes=[(cause, CAUSES[cause], count) for cause, count in health.failed.items() if count],
        red=build_table(request, health.green.red[::-1], {}, size=20),
    )
