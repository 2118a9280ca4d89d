"""Short names for lanes, for headings in which the workflow is already named."""

import re
from collections.abc import Iterable, Sequence

from hud.ci.models import Lane
from hud.core.analysis.grouping import group_by
from ingest.records.names import JobRole

MAX_LENGTH = 20
WORD = re.compile(r"[^\s/|(),-]+")


def short_lane_names(lanes: Iterable[Lane]) -> dict[int, str]:
    """Return, by id, a name that tells each lane from the others of its workflow.

    It is the config or the job's last name. Where that is long or shared, it is the words that the others lack.
    """
    names = {}
    for siblings in group_by(lanes, lambda lane: lane.workflow).values():
        alike = group_by(siblings, lambda lane: _plain_name(lane) if len(_plain_name(lane)) <= MAX_LENGTH else "")
        for shared, group in alike.items():
            for lane, own in zip(group, _own_words(group), strict=True):
                names[lane.pk] = f"{shared} {own}".strip() or lane.mode or _plain_name(lane)
    return names


def _plain_name(lane: Lane) -> str:
    if lane.role == JobRole.IMAGE_PULL:
        return "image pull"
    name = lane.config or lane.prefix.rpartition(" / ")[2]
    return f"{name}, {lane.mode}" if lane.mode else name


def _own_words(lanes: Sequence[Lane]) -> list[str]:
    """Return each lane's label without the words that all of them have."""
    labels = [WORD.findall(lane.label) for lane in lanes]
    common = set.intersection(*map(set, labels))
    return [" ".join(word for word in label if word not in common) for label in labels]
