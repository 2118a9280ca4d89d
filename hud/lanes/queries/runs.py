"""A lane's runs and changes, one by one."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from hud.ci.queries.selections import Selection
from hud.lanes.models import LaneChange
from hud.lanes.queries.summaries import selected_runs


@dataclass(frozen=True)
class RunOfLane:
    """A lane's jobs in one run, as tables, the API and CSV files have them."""

    run_id: int
    created_at: datetime
    branch: str
    pull: int | None
    sha: str
    shards: int | None
    pool: str | None
    image: str | None
    passed: int
    failed: int
    result_seconds: int | None
    longest_seconds: int | None
    mean_seconds: int | None
    limit_seconds: int | None
    """The time limit, if a job ran into it."""
    tests: int | None
    gpu_seconds: int | None


def runs_of_lane(selection: Selection) -> QuerySet[Any, Any]:
    """Return the selected lane runs, newest first, as named tuples with the fields of `RunOfLane`."""
    runs = selected_runs(selection).order_by("-created_at", "-run_id")
    return runs.values_list(*(field.name for field in fields(RunOfLane)), named=True)


@dataclass(frozen=True)
class ChangeRow:
    """A lane change, as the API and CSV files have it."""

    lane_id: int
    lane: str
    aspect: str
    old: str
    new: str
    at: datetime
    sha: str
    run_id: int


def change_row(change: LaneChange) -> ChangeRow:
    """Flatten a lane change for the API and CSV files."""
    return ChangeRow(
        lane_id=change.lane.pk,
        lane=change.lane.name,
        aspect=str(change.aspect),
        old=change.old,
        new=change.new,
        at=change.at,
        sha=change.sha,
        run_id=change.run_id,
    )
