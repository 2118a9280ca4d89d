"""The SQL of migrations for PostgreSQL, which is safe to repeat. Like them, it must not change once it is released."""

import logging

from django.db import DatabaseError, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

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
"""The size in bytes above which a row's steps or excerpt are stored apart."""


def store_long_values_apart(connection: BaseDatabaseWrapper) -> None:
    """Make PostgreSQL move long values out of their rows, so that reading many rows does not read those too."""
    with connection.cursor() as cursor:
        for table, size in WIDE_ROWS.items():
            cursor.execute(f"ALTER TABLE {table} SET (toast_tuple_target = {size})")


def create_search_indexes(connection: BaseDatabaseWrapper) -> None:
    """Create the trigram indexes that are missing, or log a warning if the extension cannot be added."""
    try:
        with transaction.atomic(connection.alias), connection.cursor() as cursor:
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


def create_shared_text_index(connection: BaseDatabaseWrapper) -> None:
    """Create the trigram index on excerpts' shared lines, if there is that table and the extension."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_extension WHERE extname = 'pg_trgm' AND to_regclass('hud_sharedtext') > 0")
        if cursor.fetchone():
            cursor.execute(
                "CREATE INDEX IF NOT EXISTS hud_sharedtext_trigrams ON hud_sharedtext "
                "USING gin (UPPER(text::text) gin_trgm_ops) WITH (gin_pending_list_limit = 128)"
            )
