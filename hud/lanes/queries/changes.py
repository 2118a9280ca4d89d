"""Reads lanes' changes of pool, shard count and image, one by one or grouped into fleet changes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from hud.ci.queries.selections import Selection
from hud.lanes.analysis.changes import Aspect
from hud.lanes.models import LaneChange

SAME_CHANGE_WINDOW = timedelta(days=1)
"""Scheduled workflows first show one commit's change hours apart, and on different commits."""


@dataclass(frozen=True)
class FleetChange:
    """Lane changes that happened together, usually through one commit."""

    changes: Sequence[LaneChange]
    """Oldest first."""

    @property
    def id(self) -> int:
        """The id of the first run that showed the change."""
        return self.changes[0].run_id

    @property
    def sha(self) -> str:
        """The commit of the first run that showed the change."""
        return self.changes[0].sha

    @property
    def began_at(self) -> datetime:
        """The time at which the first lane changed."""
        return self.changes[0].at

    @property
    def done_at(self) -> datetime:
        """The time at which the last lane changed."""
        return self.changes[-1].at

    @property
    def is_image(self) -> bool:
        """Whether the image changed, rather than pools or shard counts."""
        return self.changes[0].aspect == Aspect.IMAGE

    @property
    def lane_ids(self) -> set[int]:
        """The ids of the lanes that changed."""
        return {change.lane.id for change in self.changes}

    @property
    def workflows(self) -> list[str]:
        """The workflows of the lanes that changed, sorted."""
        return sorted({change.lane.workflow for change in self.changes})

    @property
    def pools(self) -> set[str]:
        """The pools that lanes moved from or to."""
        return {pool for change in self.changes if change.aspect == Aspect.POOL for pool in (change.old, change.new)}

    @property
    def title(self) -> str:
        """A heading such as "New pools and shard counts"."""
        aspects = {change.aspect for change in self.changes}
        names = {Aspect.POOL: "pools", Aspect.SHARDS: "shard counts", Aspect.IMAGE: "image"}
        return "New " + " and ".join(name for aspect, name in names.items() if aspect in aspects)

    @property
    def moves(self) -> list[tuple[str, str, str]]:
        """The distinct changes, each as `(aspect, old, new)`."""
        return sorted({(change.aspect, change.old, change.new) for change in self.changes})


def fleet_changes(selection: Selection) -> list[FleetChange]:
    """Group the window's lane changes into fleet changes, newest first. A new image is one of its own."""
    events: list[list[LaneChange]] = []
    latest: dict[bool, list[LaneChange]] = {}
    for change in lane_changes(selection):
        is_image = change.aspect == Aspect.IMAGE
        event = latest.get(is_image, [])
        changed_again = any((other.lane, other.aspect) == (change.lane, change.aspect) for other in event)
        if not event or changed_again or change.at - event[0].at > SAME_CHANGE_WINDOW:
            event = latest[is_image] = []
            events.append(event)
        event.append(change)
    return [FleetChange(event) for event in reversed(events)]


def lane_changes(selection: Selection, lane_ids: Collection[int] | None = None) -> list[LaneChange]:
    """Return the lane changes in the window, of all lanes or only of these.

    Oldest first. What one commit changed together has the same `at` and `sha` within a lane.
    """
    stored = LaneChange.objects.filter(repository=selection.repository, **selection.during("at")).select_related("lane")
    if lane_ids is not None:
        stored = stored.filter(lane_id__in=lane_ids)
    return list(stored.order_by("at", "lane_id", "-aspect"))
