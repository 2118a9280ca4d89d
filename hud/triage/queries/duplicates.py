"""Finds the tests that failed alike in the same jobs, so that one test's rows can be read for all of them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import Aggregate, Expression, F, JSONField, QuerySet, TextField
from django.db.models.functions import Cast

from hud.core.queries.batching import batches

MIN_EQUAL_TESTS = 10
"""With fewer, reading one test for all saves less than it costs."""


class JsonList(Aggregate):
    """The values of a group as one list, which is much faster to read than a row for each."""

    function = "JSON_GROUP_ARRAY"
    output_field = JSONField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="JSONB_AGG")


class JsonListByKey(JsonList):
    """A `JsonList` in an order that groups with equal rows share. SQLite's is that of its index, which does too."""

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        key, _ = compiler.compile(F("pk").resolve_expression(compiler.query))
        template = f"JSONB_AGG(%(expressions)s ORDER BY {key})"
        return self.as_sql(compiler, connection, template=template)


def all_values(rows: QuerySet[Any], column: str) -> list[Any]:
    """Return a column of all the rows, in no order."""
    return rows.aggregate(values=JsonList(column))["values"] or []


class Duplicates(NamedTuple):
    """The other tests that have a row like one that is read, and the ids of those rows."""

    tests: Sequence[str] = ()
    ids: Sequence[int] = ()


class EqualTests(NamedTuple):
    """Tests whose rows are equal, in order of their names. All lists are in one order."""

    ids: dict[str, list[int]]
    """The ids of each test's rows."""
    columns: Sequence[str]
    """The values of each compared column, as a JSON list."""

    @property
    def first(self) -> str:
        """The test that is read for all."""
        return next(iter(self.ids))


def group_equal_tests(
    rows: QuerySet[Any], test_column: str, columns: Sequence[str | Expression]
) -> tuple[list[EqualTests], list[int]]:
    """Group the tests whose rows are all equal in `columns`. Return the groups, and the ids of rows without a test."""
    # As text, which is compared without being parsed.
    lists = [Cast(JsonListByKey(column), TextField()) for column in columns]
    names = {f"column_{number}": values for number, values in enumerate(lists)}
    by_test = rows.order_by().values_list(test_column).annotate(keys=JsonListByKey("pk"), **names)
    groups: defaultdict[tuple[str, ...], dict[str, list[int]]] = defaultdict(dict)
    without_test = []
    for test, keys, *content in sorted(by_test, key=lambda row: row[0] or ""):
        if test is None:
            without_test = keys
        else:
            groups[tuple(content)][test] = keys
    return [EqualTests(ids, content) for content, ids in groups.items()], without_test


def without_duplicates(
    rows: QuerySet[Any], test_column: str, columns: Sequence[str | Expression]
) -> tuple[list[QuerySet[Any]], dict[int, Duplicates]]:
    """Of many tests whose rows are all equal in `columns`, keep only the first by name.

    Return querysets of the rows that are kept, and the duplicates of those rows by primary key.
    """
    groups, kept = group_equal_tests(rows, test_column, columns)
    duplicates: dict[int, Duplicates] = {}
    for equal, _ in groups:
        if len(equal) < MIN_EQUAL_TESTS:
            kept += [key for keys in equal.values() for key in keys]
        else:
            _, *others = equal
            duplicates |= {keys[0]: Duplicates(others, keys[1:]) for keys in zip(*equal.values(), strict=True)}
    if not duplicates:
        return [rows], {}
    kept += duplicates
    return [rows.model.objects.filter(pk__in=keys) for keys in batches(kept)], duplicates
