"""Splits many ids into lists that one query can take."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

IDS_PER_QUERY = 5000


def batches(items: Iterable[T], size: int = IDS_PER_QUERY) -> Iterator[list[T]]:
    """Split the items into lists of at most `size`."""
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))
