"""Groups items by a key, or by gaps in time."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime, timedelta
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def group_by(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Return the items by their key, each list in the items' order."""
    groups: defaultdict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def split_at_gaps(items: Iterable[T], moment: Callable[[T], datetime], gap: timedelta) -> list[list[T]]:
    """Sort the items by their time, `moment`, and split them wherever two are more than `gap` apart."""
    groups: list[list[T]] = []
    for item in sorted(items, key=moment):
        if groups and moment(item) - moment(groups[-1][-1]) <= gap:
            groups[-1].append(item)
        else:
            groups.append([item])
    return groups
