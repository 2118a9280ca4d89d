"""Skip reasons on the pages of a job and a test, and the parity page's links."""

from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import RequestContext

from hud.ci.models import Report
from hud.parity.queries.skips import reason_counts, skips_of_test
from hud.ui.views.tables import build_table

register = template.Library()

REASONS_PER_PAGE = 10
KEPT_PARAMETERS = ("gpu", "baseline", "sha", "config", "by")


@register.inclusion_tag("parity/parts/job_skips.html", takes_context=True)
def job_skips(context: RequestContext, report: Report) -> dict[str, Any]:
    """Render a job's skipped tests by reason."""
    counts = reason_counts(report) if report.skipped and report.has_skip_reasons else []
    reasons = build_table(context.request, counts, {}, prefix="reason_", size=REASONS_PER_PAGE)
    return {"repository": context["repository"], "request": context.request, "report": report, "reasons": reasons}


@register.inclusion_tag("parity/parts/test_skips.html", takes_context=True)
def test_skips(context: RequestContext, test: str) -> dict[str, Any]:
    """Render the lanes whose newest run skipped the test, and why."""
    return {"repository": context["repository"], "skips": skips_of_test(context["bar"].selection, test)}


@register.simple_tag(takes_context=True)
def gaps_url(context: RequestContext, name: str = "", value: str = "", **query: object) -> str:
    """Return the URL of the open comparison's list of tests, filtered by one value, which may be empty."""
    kept = {key: context.request.GET[key] for key in KEPT_PARAMETERS if key in context.request.GET}
    return f"?{urlencode(kept | ({name: value} if name else {}) | query)}#tests"
