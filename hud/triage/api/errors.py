"""The `errors` routes: the search of errors, and where one was seen."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError

from hud.ci.models import Failure
from hud.core.analysis.verdicts import Verdict
from hud.triage.queries.jobs import verdict_of
from hud.triage.queries.signatures import SignatureRow, listed_signatures
from hud.ui.api.base import Page, get_repository_or_404, paginate
from hud.ui.api.filters import SelectionFilter

router = Router(tags=["errors"])


class ErrorFilter(SelectionFilter):
    q: str = Field("", description="Words that must all be in the error, its test or its excerpt.")


class ErrorItem(Schema):
    """One signature, with the numbers of jobs, tests, hosts and pull requests that had it."""

    digest: str
    signature: str
    kind: str
    jobs: int
    failed_jobs: int
    tests: int
    hosts: int
    pulls: int
    last_seen: datetime


class OccurrenceItem(Schema):
    job: int
    at: datetime
    test: str | None
    error: str
    sha: str
    pr: int | None
    gpu: str | None
    host: str | None
    passed_on_retry: bool
    verdict: Verdict | None


def _error_item(row: SignatureRow) -> dict[str, object]:
    return row._asdict() | {"signature": row.text, "kind": row.symptom}


def _occurrence_item(failure: Failure) -> OccurrenceItem:
    job = failure.job
    return OccurrenceItem(
        job=job.id,
        at=failure.happened_at,
        test=failure.test,
        error=failure.error or failure.text,
        sha=job.sha,
        pr=job.pull,
        gpu=job.gpu,
        host=job.host,
        passed_on_retry=failure.recovered,
        verdict=verdict_of(failure)[0],
    )


@router.get("/{owner}/{repo}/errors", response=Page[ErrorItem])
def list_errors(request: HttpRequest, owner: str, repo: str, query: Query[ErrorFilter]) -> object:
    """The period's errors by signature, most common first."""
    rows, _ = listed_signatures(query.selection(get_repository_or_404(request, owner, repo)), query.q.strip())
    return paginate(rows, query, _error_item)


@router.get("/{owner}/{repo}/errors/{slug:digest}", response=Page[OccurrenceItem])
def list_occurrences(request: HttpRequest, owner: str, repo: str, digest: str, query: Query[SelectionFilter]) -> object:
    """The period's failures with one signature, newest first."""
    repository = get_repository_or_404(request, owner, repo)
    if not Failure.objects.filter(repository=repository, digest=digest).exists():
        raise HttpError(404, "No stored failure has this signature.")
    failures = query.selection(repository).failures().filter(digest=digest).order_by("-happened_at", "id")
    rows = failures.select_related("job", "judgement").defer("excerpt_text", "job__step_rows")
    return paginate(rows, query, _occurrence_item)
