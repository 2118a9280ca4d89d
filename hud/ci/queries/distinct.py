"""The few values that a column of many jobs holds."""

from typing import Literal

from django.db import connection

from hud.core.models import Repository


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
    with connection.cursor() as cursor:
        cursor.execute(hops, [repository.pk] * 2)
        return sorted(value for (value,) in cursor.fetchall())
