"""CSV downloads."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from datetime import date
from typing import IO, Any, get_args, get_origin, get_type_hints

from django.http import HttpResponse

FORMULA_STARTS = ("=", "+", "-", "@")
LEADING = ("id", "name", "config", "day")
"""These columns say what a row is, and so come first."""
UNPREFIXED = ("figures",)


def csv_response(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> HttpResponse:
    """Return the rows as a download named `name`.csv."""
    attachment = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    response = HttpResponse(content_type="text/csv; charset=utf-8", headers=attachment)
    write_csv(response, header, rows)
    return response


def write_csv(stream: HttpResponse | IO[str], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write the header and the rows, whose text stays text in a spreadsheet."""
    writer = csv.writer(stream)
    writer.writerow(header)
    writer.writerows(map(_as_text, row) for row in rows)


def rows_as_csv(name: str, kind: type, rows: Iterable[object]) -> HttpResponse:
    """Return dataclass rows as a download, so that the CSV file and the API agree.

    There is a column for each field of `kind`, and of the dataclasses within it.
    """
    paths = sorted(_paths(kind), key=lambda path: path[0] not in LEADING)
    header = ["_".join(part for part in path if part not in UNPREFIXED) for path in paths]
    return csv_response(name, header, ([_cell(row, path) for path in paths] for row in rows))


def _paths(kind: Any) -> Iterator[tuple[str, ...]]:
    """Yield the attribute path of each column of a dataclass. A mapping fits no cell, and is left out."""
    hints = get_type_hints(kind)
    for field in fields(kind):
        hint = hints[field.name]
        if get_origin(hint) is dict:
            continue
        inner = next(filter(is_dataclass, (hint, *get_args(hint))), None)
        if inner:
            yield from ((field.name, *path) for path in _paths(inner))
        else:
            yield (field.name,)


def _cell(value: Any, path: Sequence[str]) -> object:
    """Follow an attribute path from a row, and format the value for a cell."""
    for name in path:
        value = None if value is None else getattr(value, name)
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, date):
        return value.isoformat()
    return round(value, 4) if isinstance(value, float) else value


def _as_text(cell: object) -> object:
    """Put a quote before text that starts like a formula, which a spreadsheet would run."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
