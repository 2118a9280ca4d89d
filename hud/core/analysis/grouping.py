"""Ways to group things."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime, timedelta
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def group_by(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: defaultdict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def split_at_gaps(items: Iterable[T], moment: Callable[[T], datetime], gap: timedelta) -> list[list[T]]:
    """In time order, split wherever more than `gap` lies between two."""
    found: list[list[T]] = []
    for item in sorted(items, key=moment):
        if found and moment(item) - moment(found[-1][-1]) <= gap:
            found[-1].append(item)
        else:
            found.append([item])
    return found
