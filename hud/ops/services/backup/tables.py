"""Any model's rows as JSON that is the same for SQLite and PostgreSQL, and back."""

import base64
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Any

import orjson
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

ROWS_PER_FETCH = 200
ESCAPED_NUL = re.compile(r"(\\\\)|\\u0000")
REPLACEMENT = "\N{REPLACEMENT CHARACTER}"

ModelClass = type[models.Model]
Migration = tuple[str, str]


def tables_at(migrations: Collection[Migration]) -> dict[str, ModelClass]:
    """Return the models, by label, as these migrations left them, so that newer code can handle an older database."""
    apps = MigrationLoader(None).project_state(sorted(migrations)).apps
    every = apps.get_models(include_auto_created=True) if migrations else []
    return {table._meta.label_lower: table for table in every if table._meta.managed and not table._meta.proxy}


def fields_of(table: ModelClass) -> "list[models.Field[Any, Any]]":
    """Return the fields that a backup stores, sorted by name. Generated ones are left out."""
    fields = (field for field in table._meta.local_concrete_fields if not getattr(field, "generated", False))
    return sorted(fields, key=lambda field: field.attname)


def columns_of(table: ModelClass) -> list[str]:
    """Return the names of the fields that a backup stores, in their order in a row."""
    return [field.attname for field in fields_of(table)]


def read_rows(table: ModelClass) -> Iterator[bytes]:
    """Yield each row of a table as a line with a JSON array. NaN and infinity, which JSON lacks, become strings."""
    fields = fields_of(table)
    # JSON goes as its text, which is quicker and keeps SQL's null apart from JSON's.
    selected = [
        Cast(field.attname, models.TextField()) if isinstance(field, models.JSONField) else field.attname
        for field in fields
    ]
    float_indexes = [index for index, field in enumerate(fields) if isinstance(field, models.FloatField)]
    for values in table._base_manager.order_by("pk").values_list(*selected).iterator(ROWS_PER_FETCH):
        row = list(values)
        for index in float_indexes:
            if row[index] is not None and not math.isfinite(row[index]):
                row[index] = str(row[index])
        yield orjson.dumps(row, default=_as_text, option=orjson.OPT_APPEND_NEWLINE)


def _as_text(value: object) -> str:
    """Encode the types that JSON lacks: bytes, durations and decimals."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, timedelta):
        return duration_iso_string(value)
    if isinstance(value, Decimal):
        return str(value)
    raise TypeError(type(value))


def write_rows(table: ModelClass, lines: Iterable[bytes]) -> None:
    """Insert lines from `read_rows` into a table.

    It uses plain SQL, since saving a model would apply its defaults and automatic dates.
    """
    fields = fields_of(table)
    quote = connection.ops.quote_name
    readers = [_reader(field) for field in fields]
    rows = (
        [None if value is None else read(value) for read, value in zip(readers, orjson.loads(line), strict=True)]
        for line in lines
    )
    target = f"{quote(table._meta.db_table)} ({', '.join(quote(str(field.column)) for field in fields)})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(fields))})", rows)  # type: ignore[arg-type]


def _replace_escaped_nuls(json_text: str) -> str:
    """Replace each escaped NUL in JSON text. An escaped backslash is matched too, so that it starts no escape."""
    if "\\u0000" not in json_text:
        return json_text
    return ESCAPED_NUL.sub(lambda match: match[1] or REPLACEMENT, json_text)


def _reader(field: "models.Field[Any, Any]") -> Callable[[Any], Any]:
    """Return the function that turns a field's value in a backup into its value for the database.

    SQLite stores NUL characters and PostgreSQL refuses them, so there they are replaced.
    """
    if isinstance(field, models.ForeignKey):
        return _reader(field.target_field)
    if isinstance(field, models.IntegerField | models.BooleanField):
        return lambda value: value
    if connection.vendor == "postgresql" and isinstance(field, models.JSONField):
        return _replace_escaped_nuls
    if connection.vendor == "postgresql" and isinstance(field, models.TextField | models.CharField):
        return lambda text: text.replace("\0", REPLACEMENT)
    if isinstance(field, models.JSONField | models.TextField | models.CharField):
        return lambda text: text
    if isinstance(field, models.BinaryField):
        return base64.b64decode
    return lambda value: field.get_db_prep_save(field.to_python(value), connection)
