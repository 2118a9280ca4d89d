"""A field for long and repetitive JSON, such as a log's explanation with the excerpt of each failure."""

import base64
from collections.abc import Sequence
from typing import Any

import orjson
from django.db import models

from hud.ci.models.packing import compress, decompress

PACKED_KEY = "packed"
MIN_PACKED_BYTES = 2000


class CompressedJSONField(models.JSONField):
    """JSON that reads as it was written. A long value is stored compressed, as `{"packed": BASE64}`."""

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        raw = orjson.dumps(value) if isinstance(value, dict) else b""
        if len(raw) >= MIN_PACKED_BYTES:
            value = {PACKED_KEY: base64.b64encode(compress(raw)).decode()}
        return super().get_db_prep_save(value, connection)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        """Return the value, decompressed if need be."""
        stored = super().from_db_value(value, expression, connection)
        if isinstance(stored, dict) and stored.keys() == {PACKED_KEY}:
            return orjson.loads(decompress(base64.b64decode(stored[PACKED_KEY])))
        return stored

    def deconstruct(self) -> tuple[str, str, Sequence[Any], dict[str, Any]]:
        """Describe it as plain JSON, so that migrations and backups see the column as it is stored."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.JSONField", arguments, options
