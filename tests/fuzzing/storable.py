"""What PostgreSQL would refuse of a parser's result."""

import dataclasses
import math
from collections.abc import Mapping
from datetime import datetime

from ingest.parsers.text import storable
from ingest.records.results import FileResults

SMALL_NUMBERS = {"attempt", "number", "pull", "open_pulls", "shard", "num_shards", "gpu_count", "seconds"}
"""The fields whose columns have 32 bits."""
MAX_SHA_LENGTH = 64


def check_storable(value, name=""):
    if isinstance(value, str):
        assert value == storable(value), "text that cannot be stored"
        assert len(value) <= MAX_SHA_LENGTH or not name.endswith(("sha", "parent")), "a SHA that is too long"
    elif isinstance(value, float):
        assert math.isfinite(value), "a number that is not finite"
    elif isinstance(value, int):
        assert abs(value) < 2 ** (31 if name in SMALL_NUMBERS else 63), "an integer that is too large"
    elif isinstance(value, datetime):
        assert value.tzinfo, "a time without a zone"
    elif isinstance(value, Mapping):
        for key, item in value.items():
            check_storable(key)
            check_storable(item, key)
    elif isinstance(value, list | tuple):
        for item in value:
            check_storable(item, name)
    elif isinstance(value, FileResults):
        # Durations are packed, with NaN for one that is not known.
        check_storable([value.file, value.names, [seconds for seconds in value.seconds if not math.isnan(seconds)]])
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            item = getattr(value, field.name)
            assert field.type not in (str, str | None) or isinstance(item, field.type), "text of another type"
            check_storable(item, field.name)
