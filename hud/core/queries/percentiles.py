"""A percentile that the database computes: PostgreSQL's built-in one, and an equal one for SQLite."""

from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.models import Aggregate, FloatField
from django.db.models.sql.compiler import SQLCompiler
from django.dispatch import receiver

from hud.core.analysis.quantiles import quantile


class Percentile(Aggregate):
    """The value at `share` (0 to 1) of a column, interpolated. Nulls are ignored, and no values give null."""

    function = "PERCENTILE_CONT"
    template = "%(function)s(%(share)s) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = FloatField()

    def __init__(self, expression: Any, share: float, **options: Any) -> None:
        super().__init__(expression, share=float(share), **options)

    def as_sqlite(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper, **context: Any) -> Any:
        """Write the call to our SQLite aggregate."""
        return self.as_sql(compiler, connection, template="HUD_PERCENTILE(%(expressions)s, %(share)s)", **context)


@receiver(connection_created)
def register_sqlite_percentile(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Add the aggregate to each new SQLite connection."""
    if connection.vendor == "sqlite":
        connection.connection.create_aggregate("HUD_PERCENTILE", 2, _SqlitePercentile)


class _SqlitePercentile:
    """The aggregate as SQLite calls it: `step` for each row, then `finalize`."""

    def __init__(self) -> None:
        self.values: list[float] = []
        self.share = 0.0

    def step(self, value: float | None, share: float) -> None:
        if value is not None:
            self.values.append(value)
            self.share = share

    def finalize(self) -> float | None:
        return quantile(sorted(self.values), self.share) if self.values else None
