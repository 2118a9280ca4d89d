"""Failures across jobs: the searchable list of signatures, and the page of one."""

from django.db.models import Max, Min
from django.http import Http404, HttpRequest, HttpResponse

from hud.ci.models import Failure
from hud.core.models import Repository
from hud.triage.queries.signatures import failure_distribution, filtered_failures, listed_signatures
from hud.ui.charts import daily_bars
from hud.ui.views.base import filter_bar, render_page, repository_page
from hud.ui.views.tables import build_table

SIGNATURE_COLUMNS = {
    name: name for name in ("text", "symptom", "jobs", "failed_jobs", "tests", "hosts", "pulls", "last_seen")
}
OCCURRENCE_COLUMNS = {"when": "happened_at", "job": "job__name", "test": "test", "host": "job__host"}


@repository_page
def failures_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the errors by signature, with a search of their text."""
    bar = filter_bar(request, repository, "branch", "gpu", "config", "days")
    phrase = request.GET.get("q", "").strip()
    rows, jobs = listed_signatures(bar.selection, phrase)
    signatures = build_table(request, rows, SIGNATURE_COLUMNS, "-failed_jobs")
    return render_page(
        request, repository, "triage/failures.html", bar=bar, phrase=phrase, signatures=signatures, jobs=jobs
    )


@repository_page
def failure_page(request: HttpRequest, repository: Repository, digest: str) -> HttpResponse:
    """Show when and where one signature was seen, with an example."""
    all_time = Failure.objects.filter(repository=repository, digest=digest)
    examples = all_time.select_related("job__log").order_by("-happened_at")
    newest = examples.filter(recovered=False).first() or examples.first()
    if not newest:
        raise Http404("No stored failure has this signature. A change of rules can give a failure another.")
    bar = filter_bar(request, repository, "branch", "gpu", "config", "days")
    failures = filtered_failures(bar.selection).filter(digest=digest)
    distribution = failure_distribution(failures, bar.selection)
    rows = failures.select_related("job__lane", "judgement").defer("excerpt_text", "job__step_rows")
    return render_page(
        request,
        repository,
        "triage/failure.html",
        bar=bar,
        example=newest,
        seen=all_time.aggregate(first=Min("happened_at"), last=Max("happened_at")),
        distribution=distribution,
        chart=daily_bars(distribution.by_day, "Jobs"),
        occurrences=build_table(request, rows, OCCURRENCE_COLUMNS, "-when"),
    )
