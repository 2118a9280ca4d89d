"""Migration operations that keep a first start short.

Django rebuilds every related model class after each operation, which takes seconds. These drop the classes instead, so
that they are built once. Django takes no file that starts with an underscore for a migration.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

from django.db.backends.base.schema import BaseDatabaseSchemaEditor as Editor
from django.db.migrations import SeparateDatabaseAndState
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState


class ChangeModels(Operation):
    """Runs many operations as one. Each must change another model, since all see the same state before and after."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.operations = operations

    def describe(self) -> str:
        return f"Change {len(self.operations)} models"

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        with suppress(AttributeError):
            del state.apps
        for operation in self.operations:
            operation.state_forwards(app_label, state)

    def database_forwards(self, app_label: str, editor: Editor, before: ProjectState, after: ProjectState) -> None:
        for operation in self.operations:
            operation.database_forwards(app_label, editor, before, after)

    def database_backwards(self, app_label: str, editor: Editor, before: ProjectState, after: ProjectState) -> None:
        for operation in reversed(self.operations):
            operation.database_backwards(app_label, editor, before, after)


class CreateModels(ChangeModels):
    """Creates many models as one operation."""

    def describe(self) -> str:
        return f"Create {len(self.operations)} models"


def in_few_steps(operations: Sequence[Any]) -> list[ChangeModels]:
    """Group operations on fields, indexes or constraints: each model's first in one step, its second in the next."""
    by_model = defaultdict(list)
    for operation in operations:
        by_model[operation.model_name_lower].append(operation)
    return [ChangeModels(list(filter(None, step))) for step in zip_longest(*by_model.values())]


class AlterChoices(SeparateDatabaseAndState):
    """Changes the choices of many fields as one operation, and touches no table."""

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        with suppress(AttributeError):
            del state.apps
        super().state_forwards(app_label, state)
