"""Brings the database up to date."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from hud.management.data_folder import create_data_folder

ADVISORY_LOCK = 0x487564


def prepare_database() -> None:
    """Apply any pending migrations."""
    try:
        with migration_lock():
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except DatabaseError as error:
        if isinstance(error, OperationalError) and connection.vendor != "sqlite":
            raise
        name = connection.settings_dict["NAME"]
        raise CommandError(f"the database {name} cannot be opened ({error}). Restore it or move it away.") from error


@contextmanager
def migration_lock() -> Iterator[None]:
    """Hold the lock that lets only one process change the database's tables at a time."""
    create_data_folder()
    if connection.vendor == "sqlite":
        with FileLock(settings.HUD_DATA_DIR / "migrate.lock"):
            yield
        return
    # Processes on other machines have other data folders.
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
        try:
            yield
        finally:
            with suppress(DatabaseError):
                cursor.execute("SELECT pg_advisory_unlock(%s)", [ADVISORY_LOCK])
