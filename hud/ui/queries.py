"""What a repository has, so that it is offered no page that could only be empty."""

from functools import lru_cache
from itertools import compress
from typing import Any

from django.db import connection
from django.db.models import Exists

from hud.core.models import Repository
from hud.features import registered


def available_contents(repository: Repository) -> set[str]:
    """In one query, each part of which stops at its first row."""
    kinds, sql, parameters = _statement(repository.pk)
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        found = set(compress(kinds, cursor.fetchone() or ()))
    return found if repository.local else found | {"github"}


@lru_cache(maxsize=256)
def _statement(repository_id: int) -> tuple[list[str], str, tuple[Any, ...]]:
    """Every page asks it, and Django takes several times as long to write it as the database to answer."""
    kinds = {
        name: rows_of(repository_id)
        for contents in registered("navigation", "CONTENTS")
        for name, rows_of in contents.items()
    }
    asked = Repository.objects.filter(pk=repository_id).values_list(*map(Exists, kinds.values()))
    return list(kinds), *asked.query.sql_with_params()
