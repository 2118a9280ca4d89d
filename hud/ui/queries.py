"""What a repository has, so that it is offered no page that could only be empty."""

from functools import lru_cache
from itertools import compress
from typing import Any

from django.db import connection
from django.db.models import Exists

from hud.core.models import Repository
from hud.features import registered


def available_contents(repository: Repository) -> set[str]:
    """Return the names of the features' `CONTENTS` that the repository has, and `github` unless it is local.

    It takes one query, each part of which stops at its first row.
    """
    kinds, sql, parameters = _statement(repository.pk)
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        contents = set(compress(kinds, cursor.fetchone() or ()))
    return contents if repository.local else contents | {"github"}


@lru_cache(maxsize=256)
def _statement(repository_id: int) -> tuple[list[str], str, tuple[Any, ...]]:
    """Return the contents' names, and the SQL and parameters that test for each.

    It is cached since every page runs it, and Django takes about 30 times as long to write it as SQLite to answer.
    """
    kinds = {
        name: rows_of(repository_id)
        for contents in registered("navigation", "CONTENTS")
        for name, rows_of in contents.items()
    }
    query = Repository.objects.filter(pk=repository_id).values_list(*map(Exists, kinds.values()))
    return list(kinds), *query.query.sql_with_params()
