"""Loads many model instances with only some of their fields."""

from typing import TypeVar

from django.db.models import Model, QuerySet
from django.db.models.base import ModelState

M = TypeVar("M", bound=Model)


def load_only(rows: QuerySet[M], *columns: str) -> list[M]:
    """Return `list(rows.only(*columns))` for columns such as `id` and `run_id`, several times as fast.

    As when it is unpickled, an instance is made without `__init__`, which visits every field of its model.
    """
    model = rows.model
    database = rows.db
    instances = []
    for values in rows.values(*columns):
        instance = model.__new__(model)
        state = ModelState()
        state.adding = False
        state.db = database
        vars(instance).update(values, _state=state)
        instances.append(instance)
    return instances
