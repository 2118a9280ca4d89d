"""Groups a comparison's gaps by reason, category, file or owner."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter

from hud.core.analysis.grouping import group_by
from hud.parity.analysis.pairing import Status
from hud.parity.analysis.tally import Gap

Owners = Mapping[str, Sequence[str]]


class Grouping(StrEnum):
    """What gaps can be grouped and filtered by."""

    REASON = "reason"
    CATEGORY = "category"
    FILE = "file"
    OWNER = "owner"


@dataclass(frozen=True)
class GapGroup:
    """The gaps that share a reason, category, file or owner. The name is empty for those that have none."""

    name: str
    skipped: int
    missed: int
    failed: int
    new: int
    total: int


def group_gaps(gaps: Iterable[Gap], grouping: Grouping, owners: Owners) -> list[GapGroup]:
    """Return the groups, the largest first. A test with several owners counts for each."""
    if grouping is Grouping.OWNER:
        members: dict[str, list[Gap]] = {}
        for file, of_file in group_by(gaps, attrgetter("file")).items():
            for owner in owners.get(file) or [""]:
                members.setdefault(owner, []).extend(of_file)
    else:
        members = group_by(gaps, attrgetter(grouping.value))
    groups = []
    for name, group in members.items():
        statuses = Counter(gap.status for gap in group)
        counts = (statuses[Status.SKIPPED], statuses[Status.MISSED], statuses[Status.FAILED])
        groups.append(GapGroup(name, *counts, new=sum(gap.is_new for gap in group), total=len(group)))
    return sorted(groups, key=lambda group: (-group.total, group.name))


def filter_gaps(gaps: Sequence[Gap], wanted: Mapping[str, str], owners: Owners) -> Sequence[Gap]:
    """Keep the gaps with the wanted `config`, `status` or value of a grouping. An empty value matches having none."""
    for name, value in wanted.items():
        if name == Grouping.OWNER:
            gaps = [gap for gap in gaps if value in (owners.get(gap.file) or [""])]
        else:
            gaps = [gap for gap in gaps if getattr(gap, name) == value]
    return gaps
