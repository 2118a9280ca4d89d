"""What a repository has, so that it is offered no page that could only be empty."""

from functools import lru_cache
from typing import Any

from django.db.models import Exists, QuerySet

from hud.core.models import Repository
from hud.features import registered


def available_contents(repository: Repository) -> set[str]:
    """Return the names of the features' `CONTENTS` of which the repository has any, and "github" unless it is local."""
    rows = _contents_query(repository.pk).all()
    contents = {name.removeprefix("has_") for row in rows for name, exists in row.items() if exists}
    return contents if repository.local else contents | {"github"}


@lru_cache(maxsize=256)
def _contents_query(repository_id: int) -> QuerySet[Repository, Any]:
    """Build, without running it, the one query that checks each kind of content for a first row.

    It is cached because every page runs it, and building it anew makes a page 10 to 25% slower.
    """
    checks = {
        f"has_{name}": Exists(rows_of(repository_id))
        for contents in registered("navigation", "CONTENTS")
        for name, rows_of in contents.items()
    }
    return Repository.objects.filter(pk=repository_id).values(**checks)
