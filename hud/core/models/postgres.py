"""Tunes PostgreSQL, in ways that models cannot declare. Nothing here applies to SQLite."""

from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.migrations.recorder import MigrationRecorder
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from hud.migrations._postgres import create_search_indexes, create_shared_text_index

SEARCH_INDEX_MIGRATION = ("hud", "0002_choices_and_search_indexes")


@receiver(connection_created)
def tune_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Set up each new PostgreSQL connection to read many rows quickly."""
    if connection.vendor == "postgresql":
        # Not imported on SQLite, which would pay a tenth of a second for it.
        from hud.core.models.postgres_times import TimeLoader

        connection.connection.adapters.register_loader("timestamptz", TimeLoader)
        # Compiling a query takes longer than any of ours runs.
        connection.connection.execute("SET jit = off; SET DateStyle = ISO")


@receiver(post_migrate)
def tune_postgres(sender: Any, using: str, plan: Any = None, **_: Any) -> None:
    """Retry the search indexes when `hud migrate` has no migration to apply.

    Their migration skips them if it may not add `pg_trgm`, and is never run again once an administrator has added it.
    """
    connection = connections[using]
    if plan or sender.label != "hud" or connection.vendor != "postgresql":
        return
    if SEARCH_INDEX_MIGRATION in MigrationRecorder(connection).applied_migrations():
        create_search_indexes(connection)
        create_shared_text_index(connection)
