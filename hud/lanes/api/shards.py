"""The routes of a run's shards and of the shard planner."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError

from hud.ci.models import Run
from hud.core.services.conventions import conventions
from hud.lanes.api.lanes import get_lane_or_404
from hud.lanes.queries.planner import (
    MAX_MINUTES,
    MAX_RUNNERS,
    MAX_SHARDS,
    CheckedRun,
    PlannerOptions,
    Prediction,
    plan_shards,
)
from hud.lanes.queries.timeline import Balance, ShardRow, Stretch, run_timeline, shard_row
from hud.ui.api.base import get_repository_or_404

router = Router(tags=["shards"])


class RunShards(Schema):
    """Where the time of one attempt of a run went."""

    attempt: int
    finished: bool
    start: datetime
    seconds: int | None
    critical_path: list[int] = Field(description="Job ids, from the first to the one that ended last.")
    critical_seconds: dict[str, int]
    balances: list[Balance]
    skipped_jobs: int = Field(description="They end before they start.")
    jobs: list[ShardRow]
    stretches: dict[int, list[Stretch]] = Field(description="By job id.")


class WishesQuery(Schema):
    """The shard planner's options."""

    runners: int | None = Field(None, ge=0, le=MAX_RUNNERS, description="Default: as measured. 0 for no limit.")
    setup_minutes: float | None = Field(None, ge=0, le=MAX_MINUTES, description="Default: as measured.")
    target_minutes: float | None = Field(None, ge=1, le=MAX_MINUTES, description="The wall time to stay within.")
    shards: int | None = Field(None, ge=1, le=MAX_SHARDS, description="For `matrix`. Default: the best.")


class ShardPlan(Schema):
    """The shard planner's predictions for a lane."""

    pool: str | None
    gpus_per_job: int | None
    runners: int | None
    limit_seconds: int | None
    setup_seconds: float = Field(validation_alias="workload.setup")
    runs: int = Field(description="How many the plan is learned from.")
    current: Prediction
    best: Prediction
    matrix: str
    plans: list[Prediction]
    checks: list[CheckedRun] = Field(description="Runs already seen, each predicted from those before it.")
    median_error: float | None


@router.get("/{owner}/{repo}/runs/{run_id}/shards", response=RunShards, operation_id="hud_api_shards_run_shards")
def run_shards(request: HttpRequest, owner: str, repo: str, run_id: int, attempt: int = 1) -> object:
    """Return where the time of one attempt went."""
    run = Run.objects.filter(repository=get_repository_or_404(request, owner, repo), pk=run_id).first()
    if not run or not 1 <= attempt <= run.attempt:
        raise HttpError(404, "There is no such run, or it has no such attempt.")
    timeline = run_timeline(run, attempt, conventions())
    return {
        "attempt": timeline.attempt,
        "finished": timeline.finished,
        "start": timeline.start,
        "seconds": timeline.seconds,
        "balances": timeline.balances,
        "critical_path": [job.id for job in timeline.path],
        "critical_seconds": timeline.path_parts,
        "skipped_jobs": timeline.skipped,
        "jobs": [shard_row(job) for job in timeline.jobs],
        "stretches": {job.id: job.stretches for job in timeline.jobs},
    }


@router.get("/{owner}/{repo}/lanes/{lane_id}/plan", response=ShardPlan, operation_id="hud_api_shards_shard_plan")
def shard_plan(request: HttpRequest, owner: str, repo: str, lane_id: int, query: Query[WishesQuery]) -> object:
    """Predict a lane's wall time and cost for each shard count."""
    repository = get_repository_or_404(request, owner, repo)
    lane = get_lane_or_404(repository, lane_id)
    advice = plan_shards(repository, lane, PlannerOptions(**query.dict()), conventions())
    if advice:
        return advice
    raise HttpError(404, "No run of this lane has a report with test times from each of its shards.")
