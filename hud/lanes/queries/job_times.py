"""The usual queue, set-up and pull times of a lane's jobs, and how many of them failed on infrastructure."""

from dataclasses import replace
from typing import NamedTuple

from hud.ci.queries.selections import Selection
from hud.core.queries.percentiles import Percentile
from hud.lanes.queries.job_metrics import AGGREGATES, TIMES
from hud.triage.queries.cached_figures import CachedFigure


class JobTimes(NamedTuple):
    """The part of `JobMetrics` that a lane's page shows. Times are medians, in seconds."""

    infra: int = 0
    queue: float | None = None
    setup: float | None = None
    pull: float | None = None


def job_times(selection: Selection, lane_id: int) -> JobTimes:
    """Return the times of one lane's selected jobs."""
    by_lane = JOB_TIMES_BY_LANE.cached(replace(selection, lanes=()))
    if by_lane is None:
        by_lane = _times_by_lane(replace(selection, lanes=[lane_id]))
    return by_lane.get(lane_id, JobTimes())


def _times_by_lane(selection: Selection) -> dict[int, JobTimes]:
    medians = {f"median_{name}": Percentile(seconds, 0.5) for name, seconds in TIMES.items()}
    rows = selection.jobs().values_list("lane_id").annotate(n_infra=AGGREGATES["n_infra"], **medians)
    return {lane: JobTimes(*values) for lane, *values in rows}


JOB_TIMES_BY_LANE = CachedFigure("job times by lane", _times_by_lane)
