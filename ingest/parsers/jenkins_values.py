"""The values in Jenkins's JSON. One that is missing or of another type reads as empty."""

from datetime import UTC, datetime, timedelta
from typing import Any

from ingest.parsers.text import storable

Json = dict[str, Any]

MAX_MILLISECONDS = 2**42


def get_objects(item: Json, key: str) -> list[Json]:
    """Return the objects in the list under `key`."""
    value = item.get(key)
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def get_object(item: Json, key: str) -> Json:
    """Return the object under `key`."""
    value = item.get(key)
    return value if isinstance(value, dict) else {}


def get_text(item: Json, key: str) -> str:
    """Return the string under `key`."""
    value = item.get(key)
    return storable(value) if isinstance(value, str) else ""


def get_duration(item: Json, key: str) -> timedelta | None:
    """Return the milliseconds under `key` as a duration, or None."""
    value = item.get(key)
    return timedelta(milliseconds=value) if isinstance(value, int) and 0 <= value < MAX_MILLISECONDS else None


def get_time(item: Json, key: str) -> datetime | None:
    """Return the epoch milliseconds under `key` as a time, or None if they are missing or 0."""
    since_epoch = get_duration(item, key)
    return datetime.fromtimestamp(0, UTC) + since_epoch if since_epoch else None
