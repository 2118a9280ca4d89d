"""What only PostgreSQL has, and so no migration holds. All of it is safe to repeat."""

import logging
from typing import Any

from django.db import DatabaseError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from ingest.errors import first_line

logger = logging.getLogger(__name__)

SEARCHED = {
    "hud_test": ["name"],
    "hud_commit": ["message"],
    "hud_pullrequest": ["title"],
    "hud_failure": ["text", "error", "test", "signature", "excerpt_text"],
}
"""The columns in which the search box looks for any part of a text."""
WIDE_ROWS = {"hud_job": 800, "hud_failure": 1000}
"""In a longer row, the steps or the excerpt are stored apart, so that reading many rows does not read them too."""


@receiver(connection_created)
def tune_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
    if connection.vendor == "postgresql":
        # Not imported on SQLite, which would pay a tenth of a second for it.
        from hud.core.models.postgres_times import TimeLoader

        connection.connection.adapters.register_loader("timestamptz", TimeLoader)
        # Compiling a query takes longer than any of ours runs.
        connection.connection.execute("SET jit = off; SET DateStyle = ISO")


@receiver(post_migrate)
def tune_postgres(sender: Any, using: str, **_: Any) -> None:
    connection = connections[using]
    if sender.label != "hud" or connection.vendor != "postgresql":
        return
    if not {*SEARCHED, *WIDE_ROWS} <= set(connection.introspection.table_names()):
        return
    with connection.cursor() as cursor:
        for table, size in WIDE_ROWS.items():
            cursor.execute(f"ALTER TABLE {table} SET (toast_tuple_target = {size})")
        try:
            with transaction.atomic(using):
                cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
                for table, columns in SEARCHED.items():
                    # As Django writes `icontains`.
                    key = ", ".join(f"UPPER({column}::text) gin_trgm_ops" for column in columns)
                    cursor.execute(f"CREATE INDEX IF NOT EXISTS {table}_trigrams ON {table} USING gin ({key})")
                # A failure takes 8 KB in the unsorted part of its index, which every search reads through.
                cursor.execute("ALTER INDEX hud_failure_trigrams SET (gin_pending_list_limit = 128)")
        except DatabaseError as error:
            cause = first_line(error)
            logger.warning("Search will be slow without the extension pg_trgm (%s). Add it, then `hud migrate`.", cause)
