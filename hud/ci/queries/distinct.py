"""The few values that a column of many jobs holds."""

from typing import Literal

from hud.core.models import Repository
from hud.core.queries import sql


def distinct_values(repository: Repository, column: Literal["gpu", "host", "pool"]) -> list[str]:
    """Return the sorted values that the repository's jobs have in a column.

    It hops from value to value along the column's index, where DISTINCT would read every job.
    """
    lowest = f"SELECT MIN({column}) FROM hud_job WHERE repository_id = %s"
    hops = f"""
        WITH RECURSIVE hop(value) AS (
            SELECT ({lowest})
            UNION ALL
            SELECT ({lowest} AND {column} > hop.value) FROM hop WHERE hop.value IS NOT NULL
        )
        SELECT value FROM hop WHERE value <> ''
    """
    return sorted(value for (value,) in sql.select(hops, repository.pk, repository.pk))
