"""When each lane's shard count, pool or image changed."""

from collections.abc import Collection

from hud.ci.queries.windows import Window
from hud.core.models import Repository
from hud.lanes.models import LaneChange


def lane_changes(repository: Repository, window: Window, lane_ids: Collection[int] | None = None) -> list[LaneChange]:
    """Oldest first. What one commit changed together has the same `at` and `sha` within a lane."""
    stored = LaneChange.objects.filter(repository=repository, at__range=window.times).select_related("lane")
    if lane_ids is not None:
        stored = stored.filter(lane_id__in=lane_ids)
    return list(stored.order_by("at", "lane_id", "-aspect"))
