"""The archive of reports, and the page that shows their headline figures for any time."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from hud.core.analysis.formatting import percent_text
from hud.core.models import Repository
from hud.mail.models import WeeklyReport
from hud.mail.queries.health import CAUSES, health_metrics
from hud.mail.services.composing import data_uri, report_html, report_text
from hud.mail.services.links import page_path
from hud.ui.views.base import DEFAULT_GPU, filter_bar, render_page, repository_page
from hud.ui.views.tables import build_table


@repository_page
def reports_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    built = WeeklyReport.objects.filter(repository=repository).exclude(built_at=None)
    listed = (
        built.exclude(purpose=WeeklyReport.Purpose.PREVIEW).defer("content").order_by("-week", "gpu", "branch", "id")
    )
    reports = build_table(request, listed, {})
    newest = list(listed.filter(week=first.week)) if (first := listed.first()) else []
    plain = [item for item in newest if not item.branch and not item.workflows and item.gpu in ("", DEFAULT_GPU)]
    latest = max(plain, key=lambda item: item.gpu, default=next(iter(newest), None))
    return render_page(request, repository, "mail/reports.html", reports=reports, latest=latest)


@repository_page
def archived_page(request: HttpRequest, repository: Repository, report_id: int) -> HttpResponse:
    row = get_object_or_404(WeeklyReport, repository=repository, pk=report_id)
    charts: list[dict[str, Any]] = [{**chart, "source": data_uri(chart)} for chart in row.content.get("charts", ())]
    subscribe = page_path(repository, "subscriptions", gpu=row.gpu or "all", branch=row.branch, workflow=row.workflows)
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
    return HttpResponse(report_html(_built(repository, report_id)))


@repository_page
def text_page(request: HttpRequest, repository: Repository, report_id: int) -> HttpResponse:
    return HttpResponse(report_text(_built(repository, report_id)), content_type="text/plain; charset=utf-8")


def _built(repository: Repository, report_id: int) -> WeeklyReport:
    return get_object_or_404(WeeklyReport, repository=repository, pk=report_id, built_at__isnull=False)


@repository_page
def health_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    bar = filter_bar(request, repository, "branch", "gpu", "config", "days", prefer_gpu=True)
    found = health_metrics(repository, bar.filters)
    chosen = request.GET.copy()
    chosen["gpu"] = bar.filters.gpu
    chosen.pop("page", None)
    return render_page(
        request,
        repository,
        "mail/health.html",
        bar=bar,
        branch=bar.filters.branch or repository.default_branch,
        health=found,
        green=None if (share := found.green.share) is None else percent_text(share),
        causes=[(cause, CAUSES[cause], count) for cause, count in found.failed.items() if count],
        red=build_table(request, found.green.red[::-1], {}, size=20),
        chosen=chosen.urlencode(),
    )
