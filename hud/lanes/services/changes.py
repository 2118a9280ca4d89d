"""Stores the lasting changes of each lane's shard count, pool and image."""

from datetime import datetime, timedelta

from django.db import transaction

from hud.ci.models import conditions
from hud.core.models import Repository
from hud.lanes.analysis.changes import LaneSetup, find_setup_changes
from hud.lanes.models import LaneChange, LaneRun
from hud.lanes.queries.summaries import on_default_branch
from ingest.records.ci import Origin

LOOK_BACK = timedelta(days=30)
"""A run has no bearing on changes that are older than it by this much."""
FIELDS = ("run_id", "created_at", "sha", "pull", "shards", "pool", "image")


def update_lane_changes(repository: Repository, lane_id: int, earliest_changed: datetime) -> None:
    """Recompute the lane changes that runs from `earliest_changed` on can affect.

    They come from the default branch or, for a lane that does not run there, from its pull requests.
    """
    since = earliest_changed - LOOK_BACK
    runs = LaneRun.objects.filter(lane_id=lane_id, created_at__gte=since - LOOK_BACK)
    # In the order of the commits, because an old one can be run again with its old workflow file.
    on_trunk = runs.filter(on_default_branch(repository)).order_by("committed_at", "created_at")
    on_pulls = runs.filter(conditions.not_from_fork(), origin=Origin.PULL, pull__isnull=False).order_by("created_at")
    rows = list(on_trunk.values_list(*FIELDS)) or list(on_pulls.values_list(*FIELDS))
    changes = {
        (str(change.aspect), change.old, change.new, change.first.at, change.first.sha, change.first.run_id)
        for change in find_setup_changes([LaneSetup(*row) for row in rows])
        if change.first.at >= since
    }
    stored = LaneChange.objects.filter(lane_id=lane_id, at__gte=since)
    names = ("aspect", "old", "new", "at", "sha", "run_id")
    if changes != set(stored.values_list(*names)):
        with transaction.atomic():
            stored.delete()
            LaneChange.objects.bulk_create(
                LaneChange(repository=repository, lane_id=lane_id, **dict(zip(names, row, strict=True)))
                for row in sorted(changes)
            )
