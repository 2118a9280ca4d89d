"""Tables that sort and page on the server, keeping their place in the address."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import F, QuerySet
from django.http import HttpRequest

from hud.core.queries.paging import rows_between

PAGE_SIZE = 50
JOB_COLUMNS = {
    **{name: name for name in ("name", "host", "branch")},
    "queued": "queue_seconds",
    "took": "duration_seconds",
    "created": "created_at",
}


@dataclass(frozen=True)
class Table:
    page: Page[Any]
    sort: str
    """A column's name, after a minus sign if it is descending."""
    prefix: str
    """Of its parameters, where a page has two tables."""

    @property
    def rows(self) -> Page[Any]:
        return self.page

    @property
    def count(self) -> int:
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
) -> Table:
    """`columns` maps each sortable column to its field, with __ between the parts of a path. Unknown values go last.

    `count` saves counting the rows again.
    """
    sort = request.GET.get(f"{prefix}sort", "")
    sort = sort if sort.removeprefix("-") in columns else default
    field = columns.get(sort.removeprefix("-"))
    if field:
        descending = sort.startswith("-")
        if isinstance(rows, QuerySet):
            # Saying where nulls go keeps PostgreSQL from walking an index, so it is said only where there can be any.
            required = any(own.name == field and not own.null for own in rows.model._meta.concrete_fields)
            order = F(field).desc if descending else F(field).asc
            rows = rows.order_by(order(nulls_last=None if required else True), tiebreak)
        else:
            value = attrgetter(field.replace("__", "."))
            known = sorted((row for row in rows if value(row) is not None), key=value, reverse=descending)
            rows = [*known, *(row for row in rows if value(row) is None)]
    paginator = Paginator(rows, size)
    if count is not None:
        paginator.__dict__["count"] = count
    page = paginator.get_page(request.GET.get(f"{prefix}page"))
    if isinstance(rows, QuerySet) and paginator.count:
        page.object_list = rows_between(rows, page.start_index() - 1, page.end_index())
    return Table(page, sort, prefix)
