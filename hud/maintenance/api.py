"""The routes that list drains, and that drain, burn in and return a host."""

from datetime import datetime

from django.http import HttpRequest
from django.utils import timezone
from ninja import Field, Query, Router, Schema

from hud.accounts.queries import may_write_to_github
from hud.accounts.services.tokens import token_has_right
from hud.bot.models import BotAction
from hud.maintenance import queries
from hud.maintenance.analysis import burn_in_label
from hud.maintenance.services import requests
from hud.triage.models import Drain
from hud.triage.queries.drains import burn_in_progress
from hud.ui.api.base import Page, Paging, get_repository_or_404, paginate
from hud.ui.api.changes import TRIAGE, TRIAGE_ON_GITHUB, Body, requested_change, token_of
from ingest.parsers.text import storable

router = Router(tags=["hosts"])


class BurnInItem(Schema):
    tests: list[str]
    passes: int = Field(description="Of the test that has the fewest, since the last failed job.")
    passes_needed: int
    failed_job_ids: list[int]
    passed_at: datetime | None
    runner_label: str | None
    dispatch_problem: str | None


class DrainStep(Schema):
    kind: str
    actor: str
    at: datetime
    state: BotAction.State
    outcome: str


class DrainItem(Schema):
    id: int
    host: str
    node: str | None
    pool: str | None
    state: Drain.State = Field(description="The last step that took effect.")
    method: Drain.Method
    reason: str
    runner_labels: dict[str, list[str]]
    gpu_count: int | None
    pool_share: float | None
    gpu_hours_lost: float | None
    drained_at: datetime | None
    drained_by: str | None
    burn_in_at: datetime | None
    burn_in_by: str | None
    returned_at: datetime | None
    returned_by: str | None
    burn_in: BurnInItem | None
    steps: list[DrainStep] = Field(description="What was asked for and what became of it, the latest first.")
    rerun_job_ids: list[int] = Field(description="The jobs that it failed and that can be re-run, while it is out.")


class DrainFilter(Paging):
    host: str = ""
    returned: bool | None = None


class HostRequest(Body):
    host: str = Field(min_length=1, description="Its name, its node, or the UUID of one of its GPUs.")


class HostStepRequest(HostRequest):
    by_hand: bool = Field(False, description="Only record the step, without changing labels or calling the webhook.")


class DrainRequest(HostStepRequest):
    reason: str = ""


class BurnInRequest(HostStepRequest):
    passes: int | None = Field(None, description="The clean runs needed. By default it follows from the failure rate.")


class HostRerunRequest(HostRequest):
    job_ids: list[int] | None = Field(None, description="By default all of the drain's `rerun_job_ids`.")


class HostReruns(Schema):
    job_ids: list[int]


def _item(drain: Drain) -> dict[str, object]:
    """Return the API's fields for a drain."""
    progress = burn_in_progress(drain)
    lost = drain.gpu_hours_lost(timezone.now())
    item = {name: getattr(drain, name, None) for name in DrainItem.model_fields}
    item |= {name: item[name] or None for name in ("drained_by", "burn_in_by", "returned_by")}
    item["gpu_hours_lost"] = lost and round(lost, 2)
    item["burn_in"] = progress and {
        "tests": drain.tests,
        "passes": progress.rounds,
        "passes_needed": progress.needed,
        "failed_job_ids": progress.failed_job_ids,
        "passed_at": progress.passed_at,
        "dispatch_problem": drain.dispatch_problem or None,
        "runner_label": burn_in_label(drain.host) if drain.method == Drain.Method.LABELS else None,
    }
    steps = queries.host_actions(drain.repository, drain.host).filter(at__gte=drain.requested_at)
    offers = queries.rerun_offers(drain) if drain.drained_at and not drain.returned_at else ()
    return item | {
        "steps": list(steps.filter(at__lte=drain.returned_at) if drain.returned_at else steps),
        "rerun_job_ids": [offer.job.id for offer in offers],
    }


def _requester(request: HttpRequest, body: HostStepRequest) -> requests.Requester:
    token = token_of(request)
    return requests.Requester(token.actor, token_has_right(token, may_write_to_github), body.by_hand)


@router.get("/{owner}/{repo}/drains", response=Page[DrainItem])
def list_drains(request: HttpRequest, owner: str, repo: str, query: Query[DrainFilter]) -> object:
    """List the times that hosts were taken out of service, the latest first."""
    drains = Drain.objects.filter(repository=get_repository_or_404(request, owner, repo))
    if query.host:
        drains = drains.filter(host=storable(query.host))
    if query.returned is not None:
        drains = drains.filter(returned_at__isnull=not query.returned)
    return paginate(drains, query, _item)


@router.post("/{owner}/{repo}/hosts/drain", auth=TRIAGE, response=DrainItem, url_name="drain-host")
def drain_host(request: HttpRequest, owner: str, repo: str, body: DrainRequest) -> object:
    """Drain a host. Its state is `requested` until a worker has removed its labels or called the webhook."""
    with requested_change(request) as (repository, _):
        return _item(requests.request_drain(repository, body.host, body.reason, _requester(request, body)))


@router.post("/{owner}/{repo}/hosts/burn-in", auth=TRIAGE, response=DrainItem, url_name="burn-in-host")
def burn_in_host(request: HttpRequest, owner: str, repo: str, body: BurnInRequest) -> object:
    """Start a drained host's burn-in."""
    with requested_change(request) as (repository, _):
        requester = _requester(request, body)
        return _item(requests.request_burn_in(repository, body.host, body.passes, requester))


@router.post("/{owner}/{repo}/hosts/return", auth=TRIAGE, response=DrainItem, url_name="return-host")
def return_host(request: HttpRequest, owner: str, repo: str, body: HostStepRequest) -> object:
    """Return a host to service."""
    with requested_change(request) as (repository, _):
        return _item(requests.request_return(repository, body.host, _requester(request, body)))


@router.post("/{owner}/{repo}/hosts/rerun", auth=TRIAGE_ON_GITHUB, response=HostReruns, url_name="rerun-host-jobs")
def rerun_host_jobs(request: HttpRequest, owner: str, repo: str, body: HostRerunRequest) -> object:
    """Queue re-runs of the jobs that a drained host failed."""
    with requested_change(request) as (repository, actor):
        return {"job_ids": requests.rerun_failed_jobs(repository, body.host, body.job_ids, actor)}
