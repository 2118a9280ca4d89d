"""One page of a long list."""

from typing import Any

from django.db.models import QuerySet


def rows_between(rows: QuerySet[Any, Any], start: int, stop: int) -> QuerySet[Any, Any]:
    """Return `rows[start:stop]`.

    It picks the page's keys first, so that related rows are joined to these few and not to all that are sorted.
    """
    if not rows.query.select_related:
        return rows[start:stop]
    # As a subquery they would be planned with all the joins, which takes PostgreSQL longer than a second query.
    return rows.filter(pk__in=list(rows.values_list("pk", flat=True)[start:stop]))
