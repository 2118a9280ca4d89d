"""CSV downloads."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from datetime import date
from typing import Any, get_args, get_origin, get_type_hints

from django.http import HttpResponse

FORMULA_STARTS = ("=", "+", "-", "@")
LEADING = ("id", "name", "config", "day")
"""These columns say what a row is, and so come first."""
UNPREFIXED = ("figures",)


def csv_response(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> HttpResponse:
    attachment = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    response = HttpResponse(content_type="text/csv; charset=utf-8", headers=attachment)
    writer = csv.writer(response)
    writer.writerow(header)
    writer.writerows([_as_text(cell) for cell in row] for row in rows)
    return response


def rows_as_csv(name: str, kind: type, rows: Iterable[object]) -> HttpResponse:
    """A column for each field of the dataclass `kind`, and of those within it. So CSV and API agree."""
    paths = sorted(_paths(kind), key=lambda path: path[0] not in LEADING)
    header = ["_".join(part for part in path if part not in UNPREFIXED) for path in paths]
    return csv_response(name, header, ([_cell(row, path) for path in paths] for row in rows))


def _paths(kind: Any) -> Iterator[tuple[str, ...]]:
    """A mapping fits no cell, and is left out."""
    hints = get_type_hints(kind)
    for name in (field.name for field in fields(kind) if get_origin(hints[field.name]) is not dict):
        inner = next(filter(is_dataclass, (hints[name], *get_args(hints[name]))), None)
        if inner:
            yield from ((name, *path) for path in _paths(inner))
        else:
            yield (name,)


def _cell(value: Any, path: Sequence[str]) -> object:
    for name in path:
        value = None if value is None else getattr(value, name)
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, date):
        return value.isoformat()
    return round(value, 4) if isinstance(value, float) else value


def _as_text(cell: object) -> object:
    """A spreadsheet would run a stranger's test name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
