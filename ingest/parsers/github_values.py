"""The values in GitHub's JSON, checked so that their columns can hold them."""

from collections.abc import Mapping
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Any

from ingest.parsers.text import storable

MALFORMED_ERRORS = (KeyError, TypeError, ValueError, AttributeError)
"""What reading an object raises when a field is missing or of no use."""
MAX_SHA_LENGTH = 64


def text_at(item: Any, *path: str) -> str:
    """The text under a path of keys, any of which may be absent or null."""
    for key in path:
        item = item.get(key) if isinstance(item, Mapping) else None
    return "" if item is None else storable(str(item))


def as_id(value: Any) -> int:
    return _whole(value, 63)


def as_number(value: Any) -> int:
    """Of an issue, a pull request or an attempt."""
    return _whole(value, 31)


def _whole(value: Any, bits: int) -> int:
    if not 0 <= (number := int(value)) < 2**bits:
        raise ValueError(f"{str(number)[:30]} is out of range")
    return number


def as_sha(text: str) -> str:
    if len(text) > MAX_SHA_LENGTH:
        raise ValueError(f"{text[:MAX_SHA_LENGTH]!r}... is not a SHA")
    return storable(text)


def required_time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    # Sums with such a time overflow. The first year is also how Go writes a time that is not set.
    if moment.year in (MINYEAR, MAXYEAR):
        raise ValueError(f"{text!r} is out of range")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def optional_time(text: Any) -> datetime | None:
    try:
        return required_time(text)
    except (TypeError, ValueError):
        return None
