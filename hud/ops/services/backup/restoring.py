"""Reads a backup as a stream. The database changes in one transaction, which ends once the backup has proved whole.

Logs that were copied before a failure stay in the storage. A secret key in the backup is written to the data folder,
and any other there is renamed.
"""

import gzip
import io
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, cast

import orjson
import zstandard
from django.conf import settings
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from hud.core.services.storage import store_file
from hud.ops.services.backup import format
from hud.ops.services.backup.format import BackupError, BackupTotals, Manifest
from hud.ops.services.backup.tables import Migration, ModelClass, columns_of, tables_at, write_rows
from ingest.limits import MB

GZIP_MAGIC = b"\x1f\x8b"
CORRUPTION_ERRORS = (
    tarfile.TarError,
    zstandard.ZstdError,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    ValueError,
    KeyError,
)
NOT_A_BACKUP = "this is not a backup. Give the file that `hud backup` wrote."
NEWER_VERSION = "the backup was made by a newer version of GPU HUD. Upgrade this one first."

Members = Iterator[tuple[str, IO[bytes]]]


@dataclass
class RestoreResult:
    """What was restored, with the secret key if the backup had it, and whether any row has an encrypted secret."""

    manifest: Manifest
    totals: BackupTotals
    secret_key: str = ""
    has_secrets: bool = False


def restore_backup(source: io.BufferedReader, *, replace: bool = False) -> RestoreResult:
    """Load a backup into the database and the storage, or raise BackupError. `replace` allows deleting data.

    The database is left at the backup's version, for the caller to migrate.
    """
    members = _members(source)
    restored = RestoreResult(_read_manifest(members), BackupTotals())
    tables = _check_database(restored.manifest, replace)
    try:
        with _transaction_at({(app, name) for app, name in restored.manifest.migrations}):
            _execute(connection.ops.sql_flush(no_style(), [table._meta.db_table for table in tables.values()]))
            _load(members, tables, restored)
            _execute(connection.ops.sequence_reset_sql(no_style(), list(tables.values())))
    except CORRUPTION_ERRORS as error:
        raise BackupError(f"the backup is damaged ({error}). Copy it again, or use another.") from error
    except (DataError, IntegrityError) as error:
        raise BackupError(f"the database refused a row of the backup ({error}). Use another backup.") from error
    if connection.vendor == "postgresql":
        _execute(["ANALYZE"])
    restored.has_secrets = any(map(_has_secrets, tables.values()))
    return restored


def _members(source: io.BufferedReader) -> Members:
    """Yield the name and content of each file in the backup, in order.

    It also takes a backup that has been unpacked to a tar file, or packed again with gzip.
    """
    stream: IO[bytes] = source
    if source.peek(4).startswith(zstandard.FRAME_HEADER):
        stream = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True, closefd=False)
    elif source.peek(2).startswith(GZIP_MAGIC):
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=source))
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in iter(archive.next, None):
            # tarfile would remember every member.
            archive.members.clear()  # type: ignore[attr-defined]
            content = archive.extractfile(member) if member.isfile() else None
            if content:
                yield member.name, content
    # The checksum is at the very end.
    while stream.read(MB):
        pass


def _read_manifest(members: Members) -> Manifest:
    try:
        name, content = next(members)
        if name != format.MANIFEST:
            raise BackupError(NOT_A_BACKUP)
        fields = orjson.loads(content.read(MB))
        if fields["version"] > format.VERSION:
            raise BackupError(NEWER_VERSION)
        return Manifest(**fields)
    except (*CORRUPTION_ERRORS, StopIteration, TypeError) as error:
        raise BackupError(
            "this is not a backup, or its start is damaged. Give the file that `hud backup` wrote."
        ) from error


def _check_database(manifest: Manifest, replace: bool) -> dict[str, ModelClass]:
    """Check that the backup may be loaded into this database, and return its tables."""
    executor = MigrationExecutor(connection)
    wanted = {(app, name) for app, name in manifest.migrations}
    applied = set(executor.loader.applied_migrations)
    if not wanted <= executor.loader.graph.nodes.keys():
        raise BackupError(NEWER_VERSION)
    if not applied <= executor.loader.graph.nodes.keys():
        raise BackupError(
            "a newer version of GPU HUD has changed this database. Restore the backup into a new one, "
            "by setting DATABASE_URL or HUD_DATA_DIR."
        )
    tables = tables_at(wanted)
    if manifest.columns != {label: columns_of(table) for label, table in tables.items() if label in manifest.columns}:
        raise BackupError("the backup's tables are not those of this version. Restore it with the one that made it.")
    if not replace and _is_in_use(applied):
        raise BackupError("the database is not empty. Add --replace to delete its data, or restore into a new one.")
    return tables


@contextmanager
def _transaction_at(wanted: set[Migration]) -> Iterator[None]:
    """Open a transaction in which the tables are as these migrations leave them. Newer ones are made anew in it."""
    loader = MigrationExecutor(connection).loader
    applied = set(loader.applied_migrations)
    if all(getattr(loader.graph.nodes[later], "accepts_older_backups", False) for later in applied - wanted):
        _migrate(wanted)
        with transaction.atomic(durable=True):
            yield
        return
    # SQLite changes tables only while it checks no foreign keys, which cannot be switched off in a transaction.
    with connection.constraint_checks_disabled(), transaction.atomic(durable=True):
        names = (connection.ops.quote_name(table._meta.db_table) for table in tables_at(applied).values())
        _execute([connection.SchemaEditorClass.sql_delete_table % {"table": name} for name in names])
        MigrationRecorder(connection).flush()
        _migrate(wanted)
        yield
        connection.check_constraints()


def _migrate(wanted: set[Migration]) -> None:
    """Apply those of the migrations that the database lacks."""
    executor = MigrationExecutor(connection)
    full_plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [
        (migration, backwards) for migration, backwards in full_plan if (migration.app_label, migration.name) in wanted
    ]
    if plan:
        executor.migrate(None, plan=plan)


def _is_in_use(applied: Collection[Migration]) -> bool:
    """Return whether the database has a repository, or a user who has signed in.

    A first start makes an administrator, which is not worth keeping until someone has signed in.
    """
    tables = tables_at(applied)
    users = tables.get("auth.user")
    if users and users._base_manager.exclude(last_login=None).exists():
        return True
    return "hud.repository" in tables and tables["hud.repository"]._base_manager.exists()


def _load(members: Members, tables: dict[str, ModelClass], restored: RestoreResult) -> None:
    """Store the members that follow the manifest. Raise ValueError if their counts differ from the recorded ones."""
    totals = restored.totals
    expected = None
    for name, content in members:
        if name.startswith(format.TABLES):
            label = name.split("/")[1]
            lines = content.read().splitlines()
            write_rows(tables[label], lines)
            totals.add_rows(label, len(lines))
        elif name.startswith(format.FILES):
            _restore_file(name.removeprefix(format.FILES), content)
            totals.files += 1
        elif name == format.SECRET_KEY:
            restored.secret_key = content.read().decode()
        elif name == format.END:
            expected = BackupTotals(**orjson.loads(content.read()))
    if expected != totals:
        raise ValueError("it is cut short" if expected is None else "rows or files are missing")


def _restore_file(name: str, content: IO[bytes]) -> None:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise ValueError(f"it names the file {name!r}, outside the storage")
    # A bucket wants a file that it can seek in. This also keeps a cut-off one from replacing a whole one.
    with tempfile.SpooledTemporaryFile(8 * MB, dir=str(settings.HUD_DATA_DIR)) as whole:
        shutil.copyfileobj(content, whole)
        whole.seek(0)
        store_file(name, whole)


def _has_secrets(table: ModelClass) -> bool:
    """Return whether any row has a value in an encrypted column, whose name starts with `sealed_`."""
    encrypted = (column for column in columns_of(table) if column.startswith("sealed_"))
    return any(table._base_manager.filter(**{f"{column}__gt": ""}).exists() for column in encrypted)


def _execute(statements: list[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
