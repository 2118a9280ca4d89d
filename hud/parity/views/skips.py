"""The page that lists skipped tests: those of a job, or those that give one reason."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from hud.ci.models import Job, Report, SkipReason
from hud.core.models import Repository
from hud.parity.queries.skips import SkipList, newest_reports
from hud.ui.views.base import int_parameter, render_page, repository_page
from hud.ui.views.tables import build_table


@repository_page
def skips_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the skips of the `job`, or else of each lane's newest run. `reason` keeps those that give one."""
    reason_id = int_parameter(request, "reason")
    reason = get_object_or_404(SkipReason, repository=repository, pk=reason_id) if reason_id else None
    job_id = request.GET.get("job", "")
    is_id = job_id.removeprefix("-").isdecimal() and len(job_id) < 20
    job = get_object_or_404(Job, repository=repository, pk=job_id) if is_id else None
    reports = Report.objects.filter(job=job) if job else newest_reports(repository, reason)
    skips = build_table(request, SkipList(reports, reason), {})
    return render_page(request, repository, "parity/skips.html", job=job, reason=reason, skips=skips)
