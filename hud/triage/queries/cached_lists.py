"""Lists that a worker keeps for a busy repository, since working one out reads every job or failure of its window.

Only windows that end at the newest job are kept. Any other is worked out on request, by the same function.
"""

from datetime import timedelta
from enum import StrEnum
from typing import Any

import orjson
import zstandard

from hud.ci.queries.windows import DAY_CHOICES, Window, newest_job_time
from hud.core.models import Repository
from hud.triage.models import KeptList

CACHE_VERSION = 1
"""Raise it when the rows of any list change their shape."""
MAX_LAG_SHARE = 0.01
"""Of its window. A list that is further behind the newest job is not used, so stopped workers mislead nobody."""
CachedRow = list[Any]


class CachedListName(StrEnum):
    TESTS = "tests"
    CATALOGUE = "catalogue"
    DISABLED = "disabled"
    STOPPED = "stopped"
    SIGNATURES = "signatures"
    HOSTS = "hosts"
    POOLS = "pools"


def cached_rows(repository: Repository, window: Window, subject: CachedListName) -> list[CachedRow] | None:
    """None if the list must be worked out."""
    length = window.until - window.since
    if length not in [timedelta(days=days) for days in DAY_CHOICES]:
        return None
    lately = window.until - length * MAX_LAG_SHARE, window.until
    kept = KeptList.objects.filter(repository=repository, days=length.days, name=subject, layout=CACHE_VERSION)
    packed = kept.filter(until__range=lately).values_list("packed_rows", flat=True)[:1]
    if not packed or newest_job_time(repository) != window.until:
        return None
    rows: list[CachedRow] = orjson.loads(zstandard.decompress(packed[0]))
    return rows


def pack_rows(rows: object) -> bytes:
    return zstandard.compress(orjson.dumps(rows, default=list))
