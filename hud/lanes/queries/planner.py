"""Reads a lane's samples, pool size and time limit, and runs the shard planner on them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate
from statistics import median
from typing import NamedTuple

import orjson
from django.db.models import Exists, OuterRef, QuerySet, Sum

from hud.ci.models import Job, Lane
from hud.ci.queries.gpu_hours import gpus_held
from hud.ci.queries.selections import DEFAULT_LENGTH, Selection
from hud.core.models import Repository
from hud.lanes.analysis.shards.matrix import matrix_block
from hud.lanes.analysis.shards.planning import TRAINING_RUNS, BacktestResult, Plan, backtest, best_plan, predict_plan
from hud.lanes.analysis.shards.workload import LaneWorkload, MeasuredRun, MeasuredShard, learn_workload
from hud.lanes.models import LaneRun, LaneSample
from hud.lanes.queries.summaries import lane_time_limit, on_default_branch, selected_runs
from hud.triage.queries.cached_figures import CachedFigure, all_jobs
from ingest.parsers.conventions import Conventions
from ingest.parsers.job_names import parse_job_name

RUNS_READ = 10
MAX_SHARDS = 256
"""GitHub's limit for a matrix."""
MAX_RUNNERS = 100_000
MAX_MINUTES = 7200
SHARD_COUNTS = range(1, 33)
MIN_TEST_SHARE = 0.8
"""A run with a smaller share of the usual tests was given only some of them."""
POOL_LOOK_BACK = timedelta(days=7)
POOL_JOBS = 1000
TOLERANCE = 0.1


@dataclass(frozen=True)
class PlannerOptions:
    """What a user can set in the planner. None means as measured, or no preference."""

    runners: int | None = None
    """Zero for no limit."""
    setup_minutes: float | None = None
    target_minutes: float | None = None
    shards: int | None = None


@dataclass(frozen=True)
class Prediction:
    """The predicted time and cost of one shard count, rounded for pages, the API and CSV files."""

    shards: int
    wall_seconds: int
    longest_seconds: int
    runner_hours: float
    gpu_hours: float | None
    setup_share: float
    waves: int
    over_limit: bool


@dataclass(frozen=True)
class CheckedRun:
    """A past run's wall time beside what the planner would have predicted. Errors are relative."""

    run_id: int
    created_at: datetime
    shards: int
    wall_seconds: int
    predicted_seconds: int
    error: float
    longest_error: float
    """The error for the longest job, which the queue has no part in."""


class Backtest(NamedTuple):
    """A lane's checked runs, newest first, with a digest of the samples and the pool size that they follow from."""

    digest: str
    checks: list[CheckedRun]


@dataclass(frozen=True)
class ShardAdvice:
    """The planner's result for a lane: a prediction for each shard count, the best one, and a backtest."""

    lane: Lane
    pool: str | None
    gpus_per_job: int | None
    runners: int | None
    runners_seen: int | None
    limit_seconds: int | None
    runs: int
    workload: LaneWorkload
    plans: list[Prediction]
    current: Prediction
    best: Prediction
    chosen: Prediction
    matrix: str
    checks: list[CheckedRun]
    """Newest first."""

    @property
    def median_error(self) -> float | None:
        """The backtest's median absolute error in wall time."""
        return median(abs(check.error) for check in self.checks) if self.checks else None

    @property
    def median_longest_error(self) -> float | None:
        """The backtest's median absolute error in the longest job."""
        return median(abs(check.longest_error) for check in self.checks) if self.checks else None

    @property
    def close_checks(self) -> int:
        """The number of checked runs that were predicted within `TOLERANCE`."""
        return sum(abs(check.error) <= TOLERANCE for check in self.checks)


def plannable_lanes(repository: Repository) -> QuerySet[Lane]:
    """Return the lanes that have samples of their file times."""
    sampled = Exists(LaneSample.objects.filter(lane=OuterRef("pk")))
    return Lane.objects.filter(sampled, repository=repository).order_by("workflow", "prefix", "config", "mode")


def costliest_lane(repository: Repository) -> Lane | None:
    """Return the plannable lane that has recently used the most GPU time, or else the first."""
    lanes = plannable_lanes(repository)
    runs = LaneRun.objects.filter(
        repository=repository, lane__in=lanes, **Selection.latest(repository).during("created_at")
    )
    costs = runs.filter(gpu_seconds__gt=0).values_list("lane_id").annotate(cost=Sum("gpu_seconds")).order_by("-cost")
    costliest = costs.first()
    if costliest is None:
        return lanes.first()
    lane_id, _ = costliest
    return lanes.get(pk=lane_id)


def plan_shards(
    repository: Repository, lane: Lane, wishes: PlannerOptions, conventions: Conventions
) -> ShardAdvice | None:
    """Predict each shard count for a lane and pick the best. `wishes` are the user's options.

    Return None if no complete run of the lane has timed its files.
    """
    samples = _recent_samples(repository, lane)
    if not samples:
        return None
    runs = [_measured_run(sample) for sample in samples[-TRAINING_RUNS:]]
    newest = samples[-1].summary
    workload = learn_workload(runs)
    if not any(workload.files.values()):
        return None
    if wishes.setup_minutes is not None:
        workload = replace(workload, setup=60 * wishes.setup_minutes, setup_spread=0)
    jobs = Job.objects.filter(run_id=newest.run_id, lane=lane).order_by("id")
    job_name, gpus = jobs.values_list("name", gpus_held())[0]
    runners_seen = _runners_seen(newest)
    runners = runners_seen if wishes.runners is None else wishes.runners or None
    limit = _time_limit(repository, newest)
    current = len(runs[-1].shards)
    useful = [count for count in SHARD_COUNTS if workload.split_above or count <= len(workload.files)]
    counts = sorted({*useful, current, wishes.shards or current})
    plans = [predict_plan(workload, count, runners) for count in counts]
    best = best_plan(plans, limit, wishes.target_minutes and 60 * wishes.target_minutes).shards
    predictions = {plan.shards: _prediction(plan, gpus, limit) for plan in plans}
    chosen = wishes.shards or best
    cached = BACKTESTS.cached(Selection.latest(repository)) or {}
    return ShardAdvice(
        lane=lane,
        pool=newest.pool,
        gpus_per_job=gpus,
        runners=runners,
        runners_seen=runners_seen,
        limit_seconds=limit,
        runs=len(runs),
        workload=workload,
        plans=list(predictions.values()),
        current=predictions[current],
        best=predictions[best],
        chosen=predictions[chosen],
        matrix=matrix_block(chosen, lane.config, newest.pool, parse_job_name(job_name, conventions).owners),
        checks=_backtest(samples, runners_seen, cached.get(lane.pk)).checks,
    )


def _backtest(samples: Sequence[LaneSample], runners: int | None, cached: Backtest | None) -> Backtest:
    """Predict each sampled run from those before it, unless `cached` did so with the same inputs."""
    inputs = [runners, *((sample.pk, sample.wall_seconds, sample.shards) for sample in samples)]
    digest = hashlib.sha256(orjson.dumps(inputs)).hexdigest()
    if cached and cached.digest == digest:
        return cached
    created_at = {sample.summary.run_id: sample.summary.created_at for sample in samples}
    results = backtest(list(map(_measured_run, samples)), runners)
    return Backtest(digest, [_checked_run(result, created_at[result.run.id]) for result in reversed(results)])


def _backtests_by_lane(window: Selection) -> dict[int, Backtest]:
    """Return the backtest of each lane that was sampled in the window. A lane gains only a few samples a day."""
    cached = BACKTESTS.cached(window) or {}
    sampled = selected_runs(window).filter(sample__isnull=False)
    backtests = {}
    for lane in Lane.objects.filter(pk__in=sampled.values("lane")):
        samples = _recent_samples(window.repository, lane)
        if samples:
            backtests[lane.pk] = _backtest(samples, _runners_seen(samples[-1].summary), cached.get(lane.pk))
    return backtests


BACKTESTS: CachedFigure[dict[int, Backtest]] = CachedFigure("shard backtests", _backtests_by_lane, all_jobs)


def _recent_samples(repository: Repository, lane: Lane) -> list[LaneSample]:
    """Return a lane's newest samples, oldest first, from the default branch if it has any.

    All are from today's pool, since other hardware takes other times.
    """
    stored = LaneSample.objects.filter(lane=lane).select_related("summary").defer("slowest_tests", "repeated_files")
    stored = stored.filter(wall_seconds__gt=0).order_by("-summary__created_at")
    on_trunk = stored.filter(on_default_branch(repository, "summary__"))
    samples = _of_newest_pool(on_trunk) or _of_newest_pool(stored)
    usual = median([sample.summary.tests or 0 for sample in samples[:TRAINING_RUNS]] or [0])
    return [sample for sample in reversed(samples) if (sample.summary.tests or 0) >= MIN_TEST_SHARE * usual]


def _of_newest_pool(newest_first: QuerySet[LaneSample]) -> list[LaneSample]:
    pools = newest_first.values_list("summary__pool", flat=True)[:1]
    return list(newest_first.filter(summary__pool=pools[0])[:RUNS_READ]) if pools else []


def _measured_run(sample: LaneSample) -> MeasuredRun:
    shards = [
        MeasuredShard(queue, seconds, test, dict(zip(files, times, strict=True)))
        for queue, seconds, test, files, times in sample.shards
    ]
    return MeasuredRun(sample.summary.run_id, sample.wall_seconds, shards)


def _runners_seen(newest: LaneRun) -> int | None:
    """Estimate a pool's size: its hosts, or the most jobs that it ran concurrently.

    Return None for a cloud pool without GPUs, which grows as it is needed.
    """
    period = (newest.created_at - POOL_LOOK_BACK, newest.created_at + timedelta(days=1))
    jobs = Job.objects.filter(repository_id=newest.repository_id, pool=newest.pool, created_at__range=period)
    rows: Sequence[tuple[str | None, datetime | None, int | None]] = list(
        jobs.filter(duration_seconds__gt=0)
        .order_by("-created_at")
        .values_list("host", "started_at", "duration_seconds")[:POOL_JOBS]
    )
    hosts = {host for host, _, _ in rows if host}
    if not hosts and not newest.gpu:
        return None
    spans = [(start.timestamp(), seconds) for _, start, seconds in rows if start and seconds]
    edges = sorted(edge for start, seconds in spans for edge in ((start, 1), (start + seconds, -1)))
    return max(len(hosts), max(accumulate(step for _, step in edges), default=0)) or None


def _time_limit(repository: Repository, newest: LaneRun) -> int | None:
    """Return the lane's time limit in seconds as of its newest run, if one is known or assumed."""
    until = newest.created_at + timedelta(days=1)
    selection = Selection(repository, until - DEFAULT_LENGTH, until, lanes=[newest.lane_id])
    limit = lane_time_limit(selection, newest)
    return limit.seconds if limit else None


def _prediction(plan: Plan, gpus: int | None, limit: int | None) -> Prediction:
    hours = plan.runner_seconds / 3600
    return Prediction(
        shards=plan.shards,
        wall_seconds=round(plan.wall_seconds),
        longest_seconds=round(plan.longest_seconds),
        runner_hours=round(hours, 3),
        gpu_hours=round(hours * gpus, 3) if gpus else None,
        setup_share=round(plan.setup_share, 3),
        waves=plan.waves,
        over_limit=limit is not None and plan.longest_seconds >= limit,
    )


def _checked_run(check: BacktestResult, created_at: datetime) -> CheckedRun:
    return CheckedRun(
        run_id=check.run.id,
        created_at=created_at,
        shards=check.plan.shards,
        wall_seconds=round(check.run.wall),
        predicted_seconds=round(check.plan.wall_seconds),
        error=round(check.error, 4),
        longest_error=round(check.longest_error, 4),
    )
