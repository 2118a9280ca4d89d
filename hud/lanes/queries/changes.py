"""Lanes' new pools, shard counts and images, one by one and gathered into changes to the fleet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from hud.ci.queries.windows import Window
from hud.core.models import Repository
from hud.lanes.analysis.changes import Aspect
from hud.lanes.models import LaneChange

SAME_CHANGE_WINDOW = timedelta(days=1)
"""Scheduled workflows first show one commit's change hours apart, and on different commits."""


@dataclass(frozen=True)
class FleetChange:
    changes: Sequence[LaneChange]
    """Oldest first."""

    @property
    def id(self) -> int:
        """That of the first run to show it."""
        return self.changes[0].run_id

    @property
    def sha(self) -> str:
        return self.changes[0].sha

    @property
    def began_at(self) -> datetime:
        return self.changes[0].at

    @property
    def done_at(self) -> datetime:
        return self.changes[-1].at

    @property
    def is_image(self) -> bool:
        return self.changes[0].aspect == Aspect.IMAGE

    @property
    def lane_ids(self) -> set[int]:
        return {change.lane.id for change in self.changes}

    @property
    def workflows(self) -> list[str]:
        return sorted({change.lane.workflow for change in self.changes})

    @property
    def pools(self) -> set[str]:
        return {pool for change in self.changes if change.aspect == Aspect.POOL for pool in (change.old, change.new)}

    @property
    def title(self) -> str:
        aspects = {change.aspect for change in self.changes}
        names = {Aspect.POOL: "pools", Aspect.SHARDS: "shard counts", Aspect.IMAGE: "image"}
        return "New " + " and ".join(name for aspect, name in names.items() if aspect in aspects)

    @property
    def moves(self) -> list[tuple[str, str, str]]:
        """Each different one once."""
        return sorted({(change.aspect, change.old, change.new) for change in self.changes})


def fleet_changes(repository: Repository, window: Window) -> list[FleetChange]:
    """Newest first. A new image is an event of its own."""
    events: list[list[LaneChange]] = []
    latest: dict[bool, list[LaneChange]] = {}
    for change in lane_changes(repository, window):
        is_image = change.aspect == Aspect.IMAGE
        event = latest.get(is_image, [])
        again = any((other.lane, other.aspect) == (change.lane, change.aspect) for other in event)
        if not event or again or change.at - event[0].at > SAME_CHANGE_WINDOW:
            event = latest[is_image] = []
            events.append(event)
        event.append(change)
    return [FleetChange(event) for event in reversed(events)]


def lane_changes(repository: Repository, window: Window, lane_ids: Collection[int] | None = None) -> list[LaneChange]:
    """Oldest first. What one commit changed together has the same `at` and `sha` within a lane."""
    stored = LaneChange.objects.filter(repository=repository, at__range=window.times).select_related("lane")
    if lane_ids is not None:
        stored = stored.filter(lane_id__in=lane_ids)
    return list(stored.order_by("at", "lane_id", "-aspect"))
