"""Writes only the conclusions that have changed, since most are the same when they are worked out again."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from django.db.models import Model

M = TypeVar("M", bound=Model)


def save_changed(model: type[M], rows: Sequence[M], leave: Collection[str] = ()) -> list[tuple[M | None, M]]:
    """Returns what each changed row was and is. Fields in `leave` keep their stored values."""
    fields = [field for field in model._meta.fields if not field.primary_key and field.name not in leave]
    stored = model._default_manager.in_bulk([row.pk for row in rows])
    changed = [
        (old, row)
        for row in rows
        if (old := stored.get(row.pk)) is None
        or any(getattr(old, field.attname) != getattr(row, field.attname) for field in fields)
    ]
    model._default_manager.bulk_create(
        [row for _, row in changed],
        update_conflicts=True,
        unique_fields=["pk"],
        update_fields=[field.name for field in fields],
    )
    return changed
