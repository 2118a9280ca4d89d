"""The values in Jenkins's JSON. One that is missing or of another type reads as empty."""

from datetime import UTC, datetime, timedelta
from typing import Any

from ingest.parsers.text import storable

Json = dict[str, Any]

MAX_MILLISECONDS = 2**42


def objects(item: Json, key: str) -> list[Json]:
    found = item.get(key)
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def part(item: Json, key: str) -> Json:
    return found if isinstance(found := item.get(key), dict) else {}


def text(item: Json, key: str) -> str:
    return storable(found) if isinstance(found := item.get(key), str) else ""


def span(item: Json, key: str) -> timedelta | None:
    value = item.get(key)
    return timedelta(milliseconds=value) if isinstance(value, int) and 0 <= value < MAX_MILLISECONDS else None


def moment(item: Json, key: str) -> datetime | None:
    return datetime.fromtimestamp(0, UTC) + since if (since := span(item, key)) else None
