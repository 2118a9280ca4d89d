"""Groups a comparison's gaps by reason, category, file or owner."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter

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
    total: int


def group_gaps(gaps: Iterable[Gap], grouping: Grouping, owners: Owners) -> list[GapGroup]:
    """Return the groups, the largest first. A test with several owners counts for each."""
    by_owner = grouping is Grouping.OWNER
    # Counted without a Python loop over the gaps, of which a page has tens of thousands.
    kinds = Counter(map(attrgetter("file" if by_owner else grouping.value, "status"), gaps))
    statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (value, status), count in kinds.items():
        for name in (owners.get(value) or [""]) if by_owner else [value]:
            statuses[name][status] += count
    groups = [
        GapGroup(name, counts[Status.SKIPPED], counts[Status.MISSED], counts[Status.FAILED], counts.total())
        for name, counts in statuses.items()
    ]
    return sorted(groups, key=lambda group: (-group.total, group.name))


def filter_gaps(gaps: Sequence[Gap], wanted: Mapping[str, str], owners: Owners) -> Sequence[Gap]:
    """Keep the gaps with the wanted `config`, `status` or value of a grouping. An empty value matches having none."""
    for name, value in wanted.items():
        if name == Grouping.OWNER:
            gaps = [gap for gap in gaps if value in (owners.get(gap.file) or [""])]
        else:
            gaps = [gap for gap in gaps if getattr(gap, name) == value]
    return gaps
