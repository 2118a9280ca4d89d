"""Writes a backup as a stream, while the service goes on."""

import io
import tarfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import orjson
import zstandard
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from hud.core.services.encryption import key_fingerprint
from hud.core.services.storage import stored_names
from hud.ops.services.backup import format
from hud.ops.services.backup.format import BackupError, BackupTotals, Manifest
from hud.ops.services.backup.tables import columns_of, read_rows, tables_at
from ingest.limits import MB

CHUNK_BYTES = 4 * MB


def write_backup(target: IO[bytes], *, with_secret_key: bool = False, with_files: bool = True) -> BackupTotals:
    """Write the database, and by default the stored files, to `target`. Return the counts of what was written."""
    totals = BackupTotals()
    compressor = zstandard.ZstdCompressor(write_checksum=True)
    with (
        compressor.stream_writer(target, closefd=False) as packed,
        tarfile.open(fileobj=packed, mode="w|", bufsize=MB // 8) as archive,
    ):
        with _snapshot():
            _write_tables(archive, totals, with_secret_key)
        # After the rows, so that every file that they name is there, unless it has just been pruned.
        for name in stored_names() if with_files else ():
            try:
                file = default_storage.open(name)
            except FileNotFoundError:
                continue
            with file:
                _add_file(archive, format.FILES + name, file, file.size)
            totals.files += 1
        _add_bytes(archive, format.END, orjson.dumps(totals))
    return totals


def _write_tables(archive: tarfile.TarFile, totals: BackupTotals, with_secret_key: bool) -> None:
    """Add the manifest, the secret key if it is asked for, and every table's rows to the archive."""
    loader = MigrationLoader(connection)
    migrations = sorted(loader.applied_migrations)
    if not migrations:
        raise BackupError("there is nothing to back up: the database is new. Check HUD_DATA_DIR and DATABASE_URL.")
    if not loader.graph.nodes.keys() >= set(migrations):
        raise BackupError("a newer version of GPU HUD has changed the database. Back it up with that version.")
    tables = {
        label: table for label, table in sorted(tables_at(migrations).items()) if label not in format.EXCLUDED_TABLES
    }
    columns = {label: columns_of(table) for label, table in tables.items()}
    manifest = Manifest(
        format.VERSION, timezone.now().isoformat(), key_fingerprint(), list(map(list, migrations)), columns
    )
    _add_bytes(archive, format.MANIFEST, orjson.dumps(manifest))
    if with_secret_key:
        _add_bytes(archive, format.SECRET_KEY, str(settings.SECRET_KEY).encode())
    for label, table in tables.items():
        for number, chunk in enumerate(_chunks(read_rows(table))):
            _add_bytes(archive, f"{format.TABLES}{label}/{number:06}.jsonl", chunk)
            totals.add_rows(label, chunk.count(b"\n"))


@contextmanager
def _snapshot() -> Iterator[None]:
    """Open a read-only transaction that sees every table as of one time, and blocks no writer."""
    if connection.vendor == "postgresql":
        with transaction.atomic(durable=True), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    # `atomic` would take the write lock.
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Join lines into chunks of about `CHUNK_BYTES`."""
    # Not a list: however short a line from orjson is, it holds kilobytes of memory.
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


def _add_bytes(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    _add_file(archive, name, io.BytesIO(content), len(content))


def _add_file(archive: tarfile.TarFile, name: str, content: IO[bytes], size: int) -> None:
    member = tarfile.TarInfo(name)
    member.size = size
    member.mode = 0o600
    member.mtime = int(time.time())
    archive.addfile(member, content)
    # tarfile would remember every member.
    archive.members.clear()  # type: ignore[attr-defined]
