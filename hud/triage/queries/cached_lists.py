"""Reads the lists that a worker caches for a busy repository, since computing one reads a whole window's jobs.

Only windows that end at the newest job are cached. Any other is computed on request, by the same function.
"""

from datetime import timedelta
from enum import StrEnum
from typing import Any

import orjson
import zstandard

from hud.ci.queries.selections import DAY_CHOICES, Selection, newest_job_time
from hud.triage.models import KeptList

CACHE_VERSION = 7
"""Raise it when a cached row or figure gains, loses or renames a field. Other versions are ignored, then replaced."""
MAX_LAG_SHARE = 0.01
"""A list that lags the newest job by more than this share of its window is not used, in case workers have stopped."""
CachedRow = dict[str, Any]


class CachedListName(StrEnum):
    """The lists that are cached."""

    TESTS = "tests"
    CATALOGUE = "catalogue"
    DISABLED = "disabled"
    STOPPED = "stopped"
    SIGNATURES = "signatures"
    HOSTS = "hosts"
    POOLS = "pools"


def cached_rows(selection: Selection, subject: CachedListName) -> list[CachedRow] | None:
    """Return a cached list's rows, or None if it is missing or out of date and must be computed."""
    text = cached_json(selection, subject)
    rows: list[CachedRow] | None = None if text is None else orjson.loads(text)
    return rows


def cached_json(selection: Selection, name: str) -> bytes | None:
    """Return what is cached under a name for the selection's window, or None if it is missing or out of date."""
    length = selection.last - selection.since
    if length not in [timedelta(days=days) for days in DAY_CHOICES]:
        return None
    recent = selection.last - length * MAX_LAG_SHARE, selection.last
    cached = KeptList.objects.filter(repository=selection.repository, days=length.days, name=name, layout=CACHE_VERSION)
    for until, packed in cached.filter(until__range=recent).values_list("until", "packed_rows"):
        # Only the newest window may lag.
        if selection.last == until or selection.last == newest_job_time(selection.repository):
            return zstandard.decompress(packed)
    return None


def pack_rows(rows: object) -> bytes:
    """Encode rows as compressed JSON."""
    return zstandard.compress(orjson.dumps(rows, default=list))
