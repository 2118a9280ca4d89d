"""Saves only the rows that have changed, since most are the same when they are recomputed."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from django.db.models import Model

M = TypeVar("M", bound=Model)


def save_changed(model: type[M], rows: Sequence[M], leave: Collection[str] = ()) -> list[tuple[M | None, M]]:
    """Insert or update the rows that differ from what is stored, and return each as a pair of old and new.

    Fields in `leave` keep their stored values.
    """
    fields = [field for field in model._meta.fields if not field.primary_key and field.name not in leave]
    stored = model._default_manager.in_bulk([row.pk for row in rows])
    changed: list[tuple[M | None, M]] = []
    for row in rows:
        old = stored.get(row.pk)
        if old is None or any(getattr(old, field.attname) != getattr(row, field.attname) for field in fields):
            changed.append((old, row))
    model._default_manager.bulk_create(
        [row for _, row in changed],
        update_conflicts=True,
        unique_fields=["pk"],
        update_fields=[field.name for field in fields],
    )
    return changed
