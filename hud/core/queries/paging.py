"""One page of a long list."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet


def page_of_rows(rows: QuerySet[Any, Any], start: int, stop: int) -> list[Any]:
    """Return `rows[start:stop]`.

    It picks the page's keys first, so that related rows are joined to these few and not to all that are sorted.
    """
    if not rows.query.select_related:
        return list(rows[start:stop])
    # As a subquery they would be planned with all the joins, which takes PostgreSQL longer than a second query.
    return rows_with_keys(rows, list(rows.values_list("pk", flat=True)[start:stop]))


def rows_with_keys(rows: QuerySet[Any, Any], keys: Sequence[Any]) -> list[Any]:
    """Return the rows with these primary keys, in their order."""
    if not keys:
        return []
    # Django is slow to compile an ordering over many columns.
    by_key = {row.pk: row for row in rows.filter(pk__in=keys).order_by()}
    return [by_key[key] for key in keys if key in by_key]
