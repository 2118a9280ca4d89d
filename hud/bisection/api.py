"""The routes of an incident's bisection."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Router, Schema

from hud.bisection.analysis.results import Outcome
from hud.bisection.analysis.search import Cause
from hud.bisection.models import Bisection
from hud.bisection.queries.plans import Plan
from hud.bisection.queries.status import bisection_status
from hud.bisection.services.bisections import request_bisection, stop_bisection
from hud.triage.models import Incident
from hud.ui.api.base import get_repository_or_404, get_row_or_404
from hud.ui.api.changes import TRIAGE, TRIAGE_ON_GITHUB, Body, requested_change

router = Router(tags=["bisection"])

PATH = "/{owner}/{repo}/incidents/{int:incident_id}/bisection"


class BisectionStep(Schema):
    sha: str
    run_id: int
    job_id: int | None
    outcome: Outcome
    host: str
    note: str = Field(description="Why it is discounted.")
    gpu_hours: float


class LikelyCause(Schema):
    cause: Cause
    sha: str
    probability: float


class BisectionPlan(Schema):
    lane: str
    tests: list[str]
    next_sha: str
    inputs: dict[str, str]
    runs: int = Field(description="An estimate of the runs that are still needed.")
    gpu_hours: float = Field(description="An estimate of their cost.")
    problem: str | None = Field(description="Why the next run cannot be dispatched.")
    commands: list[str] = Field(description="They make the next run by hand.")


class BisectionItem(Schema):
    state: Bisection.State | None = Field(None, description="Null if none has been started.")
    cause: Cause | None = None
    culprit_sha: str | None = None
    reason: str | None = Field(None, description="What it found, why it stopped, or why it cannot start.")
    actor: str | None = Field(None, description="Who started it. Null for automation.")
    started_at: datetime | None = None
    ended_at: datetime | None = None
    gpu_hours: float | None = None
    budget_gpu_hours: float | None = None
    steps: list[BisectionStep]
    likeliest: list[LikelyCause]
    plan: BisectionPlan | None = Field(description="Null if there is no run to make.")


class BisectionRequest(Body):
    budget_gpu_hours: float | None = Field(None, description="By default, and at most, that of the settings.")


def _item(incident: Incident) -> dict[str, object]:
    status = bisection_status(incident)
    item: dict[str, object] = {"reason": status.refusal or None}
    if status.bisection:
        fields = BisectionItem.model_fields.keys() - {"steps", "likeliest", "plan"}
        item = {name: value for name in fields if (value := getattr(status.bisection, name)) != ""}
    return item | {"steps": status.steps, "likeliest": status.likeliest, "plan": status.plan and _plan(status.plan)}


def _plan(plan: Plan) -> dict[str, object]:
    return {
        "lane": plan.regression.job.lane.name,
        "tests": plan.regression.tests,
        "next_sha": plan.next_commit and plan.next_commit.sha,
        "inputs": plan.inputs,
        "runs": plan.runs,
        "gpu_hours": plan.gpu_hours,
        "problem": plan.problem or None,
        "commands": plan.commands,
    }


@router.get(PATH, response=BisectionItem)
def get_bisection(request: HttpRequest, owner: str, repo: str, incident_id: int) -> object:
    """The latest bisection of a regression, with the plan and cost of going on."""
    return _item(get_row_or_404(Incident, get_repository_or_404(request, owner, repo), incident_id))


@router.post(f"{PATH}/start", response=BisectionItem, auth=TRIAGE_ON_GITHUB, url_name="start-bisection")
def start(
    request: HttpRequest, owner: str, repo: str, incident_id: int, body: BisectionRequest | None = None
) -> object:
    """Start a bisection, or go on from a stopped one. While one is running, this changes nothing."""
    with requested_change(request) as (repository, actor):
        incident = get_row_or_404(Incident, repository, incident_id)
        request_bisection(incident, actor, body.budget_gpu_hours if body else None)
    return _item(incident)


@router.post(f"{PATH}/stop", response=BisectionItem, auth=TRIAGE, url_name="stop-bisection")
def stop(request: HttpRequest, owner: str, repo: str, incident_id: int) -> object:
    """Stop the bisection. A run that has started goes on."""
    with requested_change(request) as (repository, actor):
        incident = get_row_or_404(Incident, repository, incident_id)
        stop_bisection(incident, actor)
    return _item(incident)
