"""Pass rate, time to result, duration and tests run, by lane and by config."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Case, Count, Max, Q, QuerySet, When

from hud.ci.analysis.time_limits import NEAR_LIMIT_SHARE, TimeLimit, infer_time_limit
from hud.ci.models import Lane
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.percentiles import Percentile
from hud.lanes.models import LaneRun
from hud.lanes.queries.job_totals import JobTotals, add_up, job_totals
from ingest.records.ci import Origin

RECENT = timedelta(days=3)
TIME_LIMIT_LOOK_BACK = timedelta(days=90)
MIN_RUNS_FOR_TREND = 3
TIMED_OUT = Q(limit_seconds__isnull=False)
TOTALS = {
    "runs": Count("id"),
    "result": Percentile("result_seconds", 0.5),
    "result_p90": Percentile("result_seconds", 0.9),
    "longest": Percentile("longest_seconds", 0.5),
    "tests_run": Percentile("tests", 0.5),
}
NO_RUNS: Mapping[str, Any] = {
    **dict.fromkeys(("runs", "timed", "recent_timed", "timeouts", "recent_timeouts"), 0),
    **dict.fromkeys(("result", "result_p90", "longest", "tests_run", "longest_p90", "earlier", "recent", "recent_p90")),
}


@dataclass(frozen=True)
class LaneTotals:
    """The totals of a group of jobs. Times and tests are medians over the runs that were created in the period."""

    runs: int
    passed_jobs: int
    failed_jobs: int
    skipped_jobs: int
    """They end before they start, and are in no other metric."""
    pass_rate: float | None
    result_seconds: float | None
    result_p90_seconds: float | None
    longest_seconds: float | None
    tests: int | None
    gpu_hours: float | None


@dataclass(frozen=True)
class LaneSummary(LaneTotals):
    """A lane's totals, its current pool and shard count, and how near it is to its time limit."""

    id: int
    name: str
    config: str | None
    gpu: str | None
    pool: str | None
    shards: int | None
    trend: float | None
    """The relative change of the longest job, from the earlier days to the last ones."""
    timeouts: int
    limit_seconds: int | None
    limit_assumed: bool
    limit_share: float | None
    near_limit: bool


@dataclass(frozen=True)
class ConfigSummary(LaneTotals):
    """The totals of all the lanes with one config and GPU family."""

    config: str
    gpu: str | None
    lanes: int


@dataclass(frozen=True)
class LaneDay(LaneTotals):
    """The totals of one config on one UTC day."""

    day: date
    config: str | None


def selected_runs(selection: Selection) -> QuerySet[LaneRun]:
    """Return the selection's lane runs. They are selected by the run's time, so that none is cut in two."""
    return LaneRun.objects.filter(selection.of_lanes, repository=selection.repository, **selection.during("created_at"))


def on_default_branch(repository: Repository, path: str = "") -> Q:
    """Return a filter for lane runs on the default branch. `path` leads to them from another model."""
    return Q(**{f"{path}origin": Origin.TRUNK, f"{path}branch": repository.default_branch})


def lane_summaries(selection: Selection, jobs: Sequence[JobTotals] | None = None) -> list[LaneSummary]:
    """Summarize each selected lane: those near their time limit first, then the slowest to give a result.

    `jobs` are the selection's `job_totals`, if they have been read already.
    """
    runs = selected_runs(selection)
    is_recent = _is_recent(selection)
    recent = Case(When(is_recent, then="longest_seconds"))
    earlier = Case(When(~is_recent, then="longest_seconds"))
    rows = list(
        runs.values("lane_id").annotate(
            **TOTALS,
            timed=Count("longest_seconds"),
            longest_p90=Percentile("longest_seconds", 0.9),
            earlier=Percentile(earlier, 0.5),
            recent=Percentile(recent, 0.5),
            recent_p90=Percentile(recent, 0.9),
            recent_timed=Count(recent),
            timeouts=Count("id", filter=TIMED_OUT),
            recent_timeouts=Count("id", filter=TIMED_OUT & is_recent),
            newest=Max("created_at"),
            newest_on_trunk=Max("created_at", filter=on_default_branch(selection.repository)),
        )
    )
    # A pull request may be trying another pool or shard count, so the lane's own are trunk's.
    newest_times: dict[int, datetime] = {row["lane_id"]: row["newest_on_trunk"] or row["newest"] for row in rows}
    candidates = (
        runs.filter(created_at__in=set(newest_times.values())).select_related("lane").order_by("-origin", "run_id")
    )
    newest = {run.lane_id: run for run in reversed(candidates) if run.created_at == newest_times.get(run.lane_id)}
    limits = _limits_last_hit(selection)
    by_lane = group_by(job_totals(selection) if jobs is None else jobs, lambda group: group.lane)
    summaries = [
        _lane_summary(row, newest[row["lane_id"]], limits.get(row["lane_id"]), by_lane.get(row["lane_id"], ()))
        for row in rows
        if row["lane_id"] in newest
    ]
    for lane_id in by_lane.keys() - newest.keys():
        # Its jobs belong to runs from before the period, as a re-run's do.
        earlier_runs = LaneRun.objects.filter(lane=lane_id, created_at__lt=selection.until).select_related("lane")
        last_run = earlier_runs.order_by("-created_at", "-run_id").first()
        if last_run:
            summaries.append(_lane_summary(NO_RUNS, last_run, limits.get(lane_id), by_lane[lane_id]))
    return sorted(summaries, key=lambda lane: (not lane.near_limit, -(lane.result_seconds or 0), lane.name))


def lane_time_limit(selection: Selection, newest: LaneRun) -> TimeLimit | None:
    """Return the time limit that `lane_summaries` gives the one selected lane, whose newest run is given."""
    recent = Case(When(_is_recent(selection), then="longest_seconds"))
    row = selected_runs(selection).aggregate(
        longest_p90=Percentile("longest_seconds", 0.9), recent_p90=Percentile(recent, 0.9)
    )
    return _time_limit(row, newest, _limits_last_hit(selection).get(newest.lane_id))


def _is_recent(selection: Selection) -> Q:
    return Q(created_at__gte=selection.until - min(RECENT, (selection.until - selection.since) / 2))


def _limits_last_hit(selection: Selection) -> dict[int, int | None]:
    """Return the time limit that each lane last ran into, by the lane's id."""
    timeouts = LaneRun.objects.filter(
        TIMED_OUT,
        repository=selection.repository,
        created_at__range=(selection.until - TIME_LIMIT_LOOK_BACK, selection.until),
    )
    return dict(timeouts.order_by("created_at").values_list("lane_id", "limit_seconds"))


def _p90_seconds(row: Mapping[str, Any]) -> float | None:
    p90: float | None = row["recent_p90"] or row["longest_p90"]
    return p90


def _time_limit(row: Mapping[str, Any], newest: LaneRun, last_hit: int | None) -> TimeLimit | None:
    # Runs from outside GitHub Actions have negative ids.
    return infer_time_limit(last_hit, _p90_seconds(row), on_actions=newest.run_id > 0)


def _lane_summary(
    row: Mapping[str, Any], newest: LaneRun, last_hit: int | None, jobs: Iterable[JobTotals]
) -> LaneSummary:
    """Build a lane's summary from its aggregates, its newest run and the time limit that it last hit."""
    lane: Lane = newest.lane
    p90_seconds = _p90_seconds(row)
    limit = _time_limit(row, newest, last_hit)
    share = p90_seconds / limit.seconds if p90_seconds and limit else None
    keeps_timing_out = row["recent_timeouts"] >= max(row["recent_timed"], 2)
    has_trend = min(row["recent_timed"], row["timed"] - row["recent_timed"]) >= MIN_RUNS_FOR_TREND and row["earlier"]
    return LaneSummary(
        **_totals(row, jobs),
        id=lane.pk,
        name=lane.name,
        config=lane.config,
        gpu=newest.gpu,
        pool=newest.pool,
        shards=newest.shards,
        trend=row["recent"] / row["earlier"] - 1 if has_trend else None,
        timeouts=row["timeouts"],
        limit_seconds=limit.seconds if limit else None,
        limit_assumed=bool(limit and limit.assumed),
        limit_share=share,
        near_limit=keeps_timing_out or (share or 0) >= NEAR_LIMIT_SHARE,
    )


def config_summaries(selection: Selection, jobs: Sequence[JobTotals] | None = None) -> list[ConfigSummary]:
    """Summarize the selection for each config and GPU family. `jobs` are as in `lane_summaries`."""
    rows = selected_runs(selection).values("lane__config", "gpu").annotate(**TOTALS)
    runs = {(row["lane__config"], row["gpu"]): row for row in rows}
    by_config = group_by(job_totals(selection) if jobs is None else jobs, lambda group: (group.config, group.gpu))
    summaries = [
        ConfigSummary(
            **_totals(runs.get((config, gpu)), groups),
            config=config,
            gpu=gpu,
            lanes=len({group.lane for group in groups}),
        )
        for (config, gpu), groups in by_config.items()
        if config is not None
    ]
    return sorted(summaries, key=lambda summary: (summary.config, summary.gpu or ""))


def lane_days(selection: Selection, jobs: Sequence[JobTotals] | None = None) -> list[LaneDay]:
    """Summarize the selection for each config and UTC day on which it ran. `jobs` are as in `lane_summaries`."""
    rows = selected_runs(selection).values("lane__config", "day").annotate(**TOTALS)
    runs = {(row["day"], row["lane__config"]): row for row in rows}
    by_day = group_by(job_totals(selection) if jobs is None else jobs, lambda group: (group.day, group.config))
    days = [
        LaneDay(**_totals(runs.get((day, config)), by_day.get((day, config), ())), day=day, config=config)
        for day, config in {*runs, *by_day}
    ]
    return sorted(days, key=lambda row: (row.day, row.config or ""))


def _totals(runs: Mapping[str, Any] | None, jobs: Iterable[JobTotals]) -> dict[str, Any]:
    """Return the fields of `LaneTotals`, from the jobs' counts and a row that was annotated with `TOTALS`, if any."""
    runs = runs or NO_RUNS
    return add_up(jobs) | {
        "runs": runs["runs"],
        "result_seconds": runs["result"],
        "result_p90_seconds": runs["result_p90"],
        "longest_seconds": runs["longest"],
        "tests": None if runs["tests_run"] is None else round(runs["tests_run"]),
    }
