"""Tables that sort and page on the server, by parameters in the query string."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import F, QuerySet
from django.http import HttpRequest

from hud.core.queries.paging import page_of_rows, rows_with_keys

PAGE_SIZE = 50
JOB_COLUMNS = {
    "name": "name",
    "host": "host",
    "branch": "branch",
    "queued": "queue_seconds",
    "took": "duration_seconds",
    "created": "created_at",
}


@dataclass(frozen=True)
class Table:
    """One page of a sorted table."""

    page: Page[Any]
    sort: str
    """A column's name, after a minus sign if it is descending."""
    prefix: str
    """The prefix of its query parameters, where a page has two tables."""

    @property
    def rows(self) -> Page[Any]:
        """The rows of this page."""
        return self.page

    @property
    def count(self) -> int:
        """The number of rows on all pages."""
        return self.page.paginator.count


def build_table(
    request: HttpRequest,
    rows: QuerySet[Any, Any] | Sequence[Any],
    columns: Mapping[str, str],
    default: str = "",
    *,
    prefix: str = "",
    tiebreak: str = "pk",
    size: int = PAGE_SIZE,
    count: int | None = None,
    keys: Sequence[Any] | None = None,
) -> Table:
    """Sort the rows and pick a page, as the query string asks.

    `columns` maps each sortable column to its field, with __ between the parts of a path. Unknown values go last.
    `count` saves counting the rows again, and `keys`, their primary keys as `sort_rows` orders them, sorting them too.
    """
    rows = sort_rows(request, rows, columns, default, prefix=prefix, tiebreak=tiebreak)
    paginator = Paginator(rows if keys is None else keys, size)
    if count is not None:
        paginator.count = count
    page = paginator.get_page(request.GET.get(f"{prefix}page"))
    if isinstance(rows, QuerySet) and keys is not None:
        page.object_list = rows_with_keys(rows, list(page))
    elif isinstance(rows, QuerySet) and paginator.count:
        page.object_list = page_of_rows(rows, page.start_index() - 1, page.end_index())
    return Table(page, _chosen_sort(request, columns, default, prefix), prefix)


def sort_rows(
    request: HttpRequest,
    rows: QuerySet[Any, Any] | Sequence[Any],
    columns: Mapping[str, str],
    default: str = "",
    *,
    prefix: str = "",
    tiebreak: str = "pk",
) -> QuerySet[Any, Any] | Sequence[Any]:
    """Sort the rows as the query string asks. A table's CSV file calls it too, and so has the table's order."""
    sort = _chosen_sort(request, columns, default, prefix)
    field = columns.get(sort.removeprefix("-"))
    if not field:
        return rows
    descending = sort.startswith("-")
    if isinstance(rows, QuerySet):
        return _sort_queryset(rows, field, descending, tiebreak)
    return _sort_list(rows, field, descending)


def _chosen_sort(request: HttpRequest, columns: Mapping[str, str], default: str, prefix: str) -> str:
    sort = request.GET.get(f"{prefix}sort", "")
    return sort if sort.removeprefix("-") in columns else default


def _sort_queryset(rows: QuerySet[Any, Any], field: str, descending: bool, tiebreak: str) -> QuerySet[Any, Any]:
    """Order by the field, with nulls last."""
    # Saying where nulls go keeps PostgreSQL from walking an index, so it is said only where there can be any.
    never_null = any(column.name == field and not column.null for column in rows.model._meta.concrete_fields)
    order = F(field).desc if descending else F(field).asc
    return rows.order_by(order(nulls_last=None if never_null else True), tiebreak)


def _sort_list(rows: Sequence[Any], field: str, descending: bool) -> list[Any]:
    """Sort by the attribute, with None last."""
    value = attrgetter(field.replace("__", "."))
    unknown = [row for row in rows if value(row) is None]
    known = [row for row in rows if value(row) is not None] if unknown else rows
    return sorted(known, key=value, reverse=descending) + unknown
