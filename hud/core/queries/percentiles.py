"""A percentile that the database works out: PostgreSQL's own, and the same one taught to SQLite."""

from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Aggregate, FloatField
from django.db.models.sql.compiler import SQLCompiler

from hud.core.analysis.quantiles import quantile


class Percentile(Aggregate):
    """Interpolated between neighbours. Nulls are ignored, and no values give null."""

    function = "PERCENTILE_CONT"
    template = "%(function)s(%(share)s) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = FloatField()

    def __init__(self, expression: Any, share: float, **options: Any) -> None:
        super().__init__(expression, share=float(share), **options)

    def as_sqlite(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper, **context: Any) -> Any:
        connection.ensure_connection()
        # SQLite refuses to redefine a function while a statement is being read.
        if getattr(connection, "knows_percentile", None) is not connection.connection:
            connection.connection.create_aggregate("HUD_PERCENTILE", 2, _Collector)
            vars(connection)["knows_percentile"] = connection.connection
        return self.as_sql(compiler, connection, template="HUD_PERCENTILE(%(expressions)s, %(share)s)", **context)


class _Collector:
    def __init__(self) -> None:
        self.values: list[float] = []
        self.share = 0.0

    def step(self, value: float | None, share: float) -> None:
        if value is not None:
            self.values.append(value)
            self.share = share

    def finalize(self) -> float | None:
        return quantile(sorted(self.values), self.share) if self.values else None
