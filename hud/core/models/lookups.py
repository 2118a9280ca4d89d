"""The lookups `id__any` and `sha__any`, which are `__in` for many values that were read from the database."""

from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import CharField, IntegerField
from django.db.models.lookups import In
from django.db.models.sql.compiler import SQLCompiler


@IntegerField.register_lookup
class AnyOf(In):
    """Matches any of a collection of integers.

    PostgreSQL gets them as one array, since Django, psycopg and the planner each spend time on every parameter.
    """

    lookup_name = "any"

    def get_prep_lookup(self) -> list[int]:
        """Return the values, each as an integer."""
        return list(map(int, self.rhs))

    def as_postgresql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, list[Any]]:
        """Write the comparison with an array literal, which takes the column's type."""
        column, parameters = self.process_lhs(compiler, connection)
        return f"{column} = ANY(%s)", [*parameters, "{" + ",".join(map(str, self.rhs)) + "}"]


@CharField.register_lookup
class AnyTextOf(In):
    """Matches any of a collection of strings, in the same way."""

    lookup_name = "any"

    def get_prep_lookup(self) -> list[str]:
        """Return the values, each as a string."""
        return list(map(str, self.rhs))

    def as_postgresql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, list[Any]]:
        """Write the comparison with a list, which psycopg makes an array."""
        column, parameters = self.process_lhs(compiler, connection)
        return f"{column} = ANY(%s)", [*parameters, self.rhs]
