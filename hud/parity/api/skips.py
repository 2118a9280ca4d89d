"""The `skips` route."""

from collections.abc import Sequence

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from hud.ci.models import Report, SkipReason
from hud.ci.queries.selections import Selection
from hud.core.models.digests import digest_of
from hud.parity.queries.skips import Skip, SkipList, newest_reports, skips_of_test
from hud.ui.api.base import Page, Paging, get_repository_or_404, paginate

router = Router(tags=["parity"])


class SkipFilter(Paging):
    """Whose skips. Default: those of each lane's newest run on the default branch."""

    job: int | None = Field(None, gt=-(2**63), lt=2**63)
    test: str | None = Field(None, description="A test id. The other filters do not apply with it.")
    reason: str | None = Field(None, description="The whole text.")


class SkipItem(Schema):
    """One skipped test in one job."""

    test: str
    reason: str | None = Field(description="Empty if the report gives none. Null if version 0.1.0 stored the report.")
    job: int | None
    gpu: str | None


@router.get("/{owner}/{repo}/skips", response=Page[SkipItem])
def list_skips(request: HttpRequest, owner: str, repo: str, query: Query[SkipFilter]) -> object:
    """List skipped tests with their reasons, by file."""
    repository = get_repository_or_404(request, owner, repo)
    reason = (
        SkipReason.objects.filter(repository=repository, digest=digest_of(query.reason)).first()
        if query.reason
        else None
    )
    skips: Sequence[Skip]
    if query.test:
        skips = skips_of_test(Selection.latest(repository), query.test)
    elif query.reason and not reason:
        skips = []
    elif query.job is None:
        skips = SkipList(newest_reports(repository, reason), reason)
    else:
        skips = SkipList(Report.objects.filter(job__repository=repository, job_id=query.job), reason)
    return paginate(skips, query, _item)


def _item(skip: Skip) -> dict[str, object]:
    job = skip.report.job
    return {"test": skip.test, "reason": skip.reason, "job": job and job.id, "gpu": job and job.gpu}
