"""The `waivers` routes, and their skip lists."""

from typing import Literal

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from ninja import Field, Query, Router, Schema, Status

from hud.accounts.models import ApiToken
from hud.core.models import Repository
from hud.triage.analysis.skip_lists import SkipListFormat, skip_list
from hud.triage.models import Waiver
from hud.triage.queries.waiver_items import WaiverItem, gpu_family, parse_lane, waivers_for_pull
from hud.triage.queries.waivers import ended_waivers, waiver_names_for_test
from hud.triage.services.quarantine import DEFAULT_DAYS, waive
from hud.triage.services.waivers import MAX_WAIVER_DURATION, end_waiver, renew_waiver
from hud.ui.api.base import Page, Paging, get_repository_or_404, get_row_or_404, paginate
from hud.ui.api.changes import TRIAGE, Body, requested_change

router = Router(tags=["waivers"])

ANY_SCOPE = tuple(ApiToken.Scope)
"""A CI machine has only an upload token, and needs the waivers for its gate."""
PR_DESCRIPTION = "Leaves out the tests whose issue this pull request says it fixes."


class WaiverFilter(Paging):
    state: Literal["open", "ended"] = "open"
    test: str | None = None
    pr: int | None = Field(None, gt=0, lt=2**31, description=PR_DESCRIPTION)


class SkipListFilter(Schema):
    format: SkipListFormat
    gpu: str | None = Field(None, description="The family that the job runs on. Default: no GPU.")
    job_name: str | None = Field(None, description="For an issue's platforms, such as `linux`.")
    pr: int | None = Field(None, gt=0, lt=2**31, description=PR_DESCRIPTION)


class WaiverDuration(Body):
    days: int = Field(DEFAULT_DAYS, ge=1, le=MAX_WAIVER_DURATION.days, description="From now until it expires.")


class NewWaiver(WaiverDuration):
    test: str | None = None
    job_name: str | None = None
    gpus: list[str] | None = Field(None, description='Default: those that the test failed on. `["all"]` for all.')
    signatures: list[str] | None = Field(
        None, description="Signatures, their digests, or errors' texts. Default: those that the test has shown."
    )
    any_error: bool = False
    owner: str = Field(description="An email address or an account's name gets the warning before it expires.")
    reason: str


@router.get("/{owner}/{repo}/waivers", response=Page[WaiverItem])
def list_waivers(request: HttpRequest, owner: str, repo: str, query: Query[WaiverFilter]) -> object:
    """Local waivers and those of issues, newest first. A token of any scope may read them."""
    repository = get_repository_or_404(request, owner, repo, ANY_SCOPE)
    waivers = waivers_for_pull(repository, query.pr) if query.state == "open" else ended_waivers(repository)
    if query.test:
        waivers = waivers.filter(test__in=waiver_names_for_test(query.test))
    return paginate(waivers, query, lambda waiver: WaiverItem.of(repository, waiver))


@router.post("/{owner}/{repo}/waivers", response={200: WaiverItem, 201: WaiverItem}, auth=TRIAGE)
def create_waiver(request: HttpRequest, owner: str, repo: str, body: NewWaiver) -> object:
    """Waive a test or a job. If an open waiver has the same terms, it is returned with 200, so a retry adds none."""
    with requested_change(request) as (repository, actor), transaction.atomic():
        waiver = waive(repository, actor=actor, **body.model_dump(exclude_none=True))
        earlier = _same_terms(repository, waiver)
        if earlier:
            transaction.set_rollback(True)
    return Status(200 if earlier else 201, WaiverItem.of(repository, earlier or waiver))


def _same_terms(repository: Repository, waiver: Waiver) -> Waiver | None:
    """Return another open waiver that differs only in when it was made."""

    def terms(item: Waiver) -> tuple[object, ...]:
        days = item.expires_at and round((item.expires_at - item.opened_at).total_seconds() / 86400)
        return item.platforms, item.signatures, item.owner, item.reason, days

    others = waivers_for_pull(repository, None).filter(test=waiver.test, job_name=waiver.job_name).exclude(pk=waiver.pk)
    return next((other for other in others if terms(other) == terms(waiver)), None)


@router.get("/{owner}/{repo}/waivers/{int:waiver_id}", response=WaiverItem)
def get_waiver(request: HttpRequest, owner: str, repo: str, waiver_id: int) -> object:
    """One waiver, open or ended."""
    repository = get_repository_or_404(request, owner, repo, ANY_SCOPE)
    return WaiverItem.of(repository, get_row_or_404(Waiver, repository, waiver_id))


@router.patch("/{owner}/{repo}/waivers/{int:waiver_id}", response=WaiverItem, auth=TRIAGE)
def change_waiver(request: HttpRequest, owner: str, repo: str, waiver_id: int, body: WaiverDuration) -> object:
    """Renew an open local waiver."""
    with requested_change(request) as (repository, actor):
        waiver = get_row_or_404(Waiver, repository, waiver_id)
        renew_waiver(waiver, body.days, actor)
    return WaiverItem.of(repository, waiver)


@router.delete("/{owner}/{repo}/waivers/{int:waiver_id}", response=WaiverItem, auth=TRIAGE)
def delete_waiver(request: HttpRequest, owner: str, repo: str, waiver_id: int) -> object:
    """End a local waiver, unless it has ended. It stays on record, and covers the jobs that ran while it was open."""
    with requested_change(request) as (repository, actor):
        waiver = get_row_or_404(Waiver, repository, waiver_id)
        if not waiver.ended_at:
            end_waiver(waiver, actor)
    return WaiverItem.of(repository, waiver)


@router.get("/{owner}/{repo}/skip-list", response=str)
def get_skip_list(request: HttpRequest, owner: str, repo: str, query: Query[SkipListFilter]) -> HttpResponse:
    """The waived tests of one GPU family as text: a pytest plugin, a gtest filter or PyTorch's disabled-tests JSON."""
    repository = get_repository_or_404(request, owner, repo, ANY_SCOPE)
    waivers = [WaiverItem.of(repository, waiver).facts() for waiver in waivers_for_pull(repository, query.pr)]
    lane, _ = parse_lane(query.job_name)
    content_type = "application/json" if query.format == SkipListFormat.PYTORCH else "text/plain; charset=utf-8"
    return HttpResponse(skip_list(waivers, query.format, gpu_family(query.gpu), lane), content_type=content_type)
