"""Runs plain SQL, for the few statements of every work item or page, which the ORM is slower to build than to run."""

from typing import Any

from django.db import connection


def select(sql: str, *values: object) -> list[tuple[Any, ...]]:
    """Return the rows of a query."""
    with connection.cursor() as cursor:
        cursor.execute(sql, _adapted(values))
        return list(cursor.fetchall())


def write(sql: str, *values: object) -> int:
    """Run a statement, and return how many rows it changed."""
    with connection.cursor() as cursor:
        cursor.execute(sql, _adapted(values))
        return int(cursor.rowcount)


def _adapted(values: tuple[object, ...]) -> list[Any]:
    return [connection.ops.adapt_unknown_value(value) for value in values]
