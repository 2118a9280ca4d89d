"""The values in GitHub's JSON, checked so that they fit their database columns."""

from collections.abc import Mapping
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Any

from ingest.parsers.text import storable

MALFORMED_ERRORS = (KeyError, TypeError, ValueError, AttributeError)
"""What reading an object raises when a field is missing or of no use."""
MAX_SHA_LENGTH = 64


def text_at(item: Any, *path: str) -> str:
    """Return the text under a path of keys, or an empty string if any of them is absent or null."""
    for key in path:
        item = item.get(key) if isinstance(item, Mapping) else None
    return "" if item is None else storable(str(item))


def as_id(value: Any) -> int:
    """Return the value as an id, raising ValueError unless it fits a 64-bit column."""
    return _bounded_int(value, 63)


def as_number(value: Any) -> int:
    """Return the number of an issue, pull request or attempt, raising ValueError unless it fits a 32-bit column."""
    return _bounded_int(value, 31)


def _bounded_int(value: Any, bits: int) -> int:
    number = int(value)
    if not 0 <= number < 2**bits:
        raise ValueError(f"{str(number)[:30]} is out of range")
    return number


def as_sha(text: str) -> str:
    """Return the text as a SHA, raising ValueError if it is too long for one."""
    if len(text) > MAX_SHA_LENGTH:
        raise ValueError(f"{text[:MAX_SHA_LENGTH]!r}... is not a SHA")
    return storable(text)


def required_time(text: str) -> datetime:
    """Parse an ISO 8601 time into UTC, raising ValueError if it is malformed or out of range."""
    parsed = datetime.fromisoformat(text)
    # Arithmetic on such a time overflows. The first year is also how Go writes a time that is not set.
    if parsed.year in (MINYEAR, MAXYEAR):
        raise ValueError(f"{text!r} is out of range")
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def optional_time(text: Any) -> datetime | None:
    """Parse an ISO 8601 time into UTC, or return None if it is missing or malformed."""
    try:
        return required_time(text)
    except (TypeError, ValueError):
        return None
