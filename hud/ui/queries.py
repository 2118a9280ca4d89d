"""What a repository has, so that it is offered no page that could only be empty."""

from functools import lru_cache
from itertools import compress
from typing import Any

from django.db.models import Exists

from hud.core.models import Repository
from hud.core.queries import sql
from hud.features import registered


def available_contents(repository: Repository) -> set[str]:
    """Return the names of the features' `CONTENTS` of which the repository has any, and "github" unless it is local."""
    names, query, parameters = _contents_query(repository.pk)
    contents = {name for row in sql.select(query, *parameters) for name in compress(names, row)}
    return contents if repository.local else contents | {"github"}


@lru_cache(maxsize=256)
def _contents_query(repository_id: int) -> tuple[list[str], str, tuple[Any, ...]]:
    """Return the kinds of content, and the SQL and parameters of one query that checks each for a first row.

    It is cached because every page runs it, and building it anew makes a page 10 to 25% slower.
    """
    checks = {
        name: Exists(rows_of(repository_id))
        for contents in registered("navigation", "CONTENTS")
        for name, rows_of in contents.items()
    }
    query = Repository.objects.filter(pk=repository_id).values_list(*checks.values()).query
    return list(checks), *query.sql_with_params()
