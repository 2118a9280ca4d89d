"""Finds the tests that failed alike in the same jobs, so that one test's rows can be read for all of them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import Aggregate, JSONField, QuerySet

from hud.core.queries.batching import batches

MIN_EQUAL_TESTS = 10


class JsonList(Aggregate):
    """The values of a group as one list, which is much faster to read than a row for each."""

    function = "JSON_GROUP_ARRAY"
    output_field = JSONField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, function="JSONB_AGG")


def all_values(rows: QuerySet[Any], column: str) -> list[Any]:
    """Return a column of all the rows, in no order."""
    return rows.aggregate(values=JsonList(column))["values"] or []


class Duplicates(NamedTuple):
    """The other tests that have a row like one that is read, and the ids of those rows."""

    tests: Sequence[str] = ()
    ids: Sequence[int] = ()


def without_duplicates(
    selections: Sequence[QuerySet[Any]], test_column: str, columns: Sequence[str]
) -> tuple[Sequence[QuerySet[Any]], dict[int, Duplicates]]:
    """Of many tests whose rows are all equal in `columns`, keep only the first by name.

    Return querysets of the rows that are kept, and the duplicates of those rows by primary key.
    """
    lists = {"tests": JsonList(test_column), "keys": JsonList("pk")}
    groups = (
        group
        for selection in selections
        for group in selection.order_by().values(*columns).annotate(**lists).values_list(*lists)
    )
    by_test: defaultdict[str | None, list[tuple[int, int]]] = defaultdict(list)
    for number, (tests, keys) in enumerate(groups):
        for test, key in zip(tests, keys, strict=True):
            by_test[test].append((number, key))
    kept = [key for _, key in by_test.pop(None, ())]
    by_content: defaultdict[tuple[int, ...], dict[str, tuple[int, ...]]] = defaultdict(dict)
    for test in sorted(map(str, by_test)):
        numbers, keys = zip(*by_test[test], strict=True)
        by_content[numbers][test] = keys
    duplicates: dict[int, Duplicates] = {}
    for equal in by_content.values():
        if len(equal) < MIN_EQUAL_TESTS:
            kept += [key for keys in equal.values() for key in keys]
        else:
            _, *others = equal
            duplicates |= {keys[0]: Duplicates(others, keys[1:]) for keys in zip(*equal.values(), strict=True)}
    if not duplicates:
        return selections, {}
    kept += duplicates
    return [selections[0].model.objects.filter(pk__in=keys) for keys in batches(kept)], duplicates
