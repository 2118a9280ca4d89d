"""`hud backup`: writes the database and the stored files to one archive."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import DatabaseError
from django.utils import timezone

from hud.core.analysis.formatting import count_text
from hud.core.services.storage import StorageError, storage_location
from hud.management.base import HudCommand
from hud.management.data_folder import create_data_folder
from hud.ops.services.backup.format import BackupError
from hud.ops.services.backup.writing import write_backup


class Command(HudCommand):
    help = "Back up the database and stored logs to one file. The service can keep running."
    # A backup made before an upgrade must not do the upgrade.
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", nargs="?", default=".", help="a new file, a folder, or - for stdout; default: .")
        parser.add_argument(
            "--with-secret-key", action="store_true", help="include the key that decrypts stored secrets"
        )
        parser.add_argument("--without-logs", action="store_true", help="leave out stored logs and other files")

    def handle(self, *args: Any, **options: Any) -> None:
        create_data_folder()
        path = None if options["file"] == "-" else _new_path(options["file"])
        parts = {"with_secret_key": options["with_secret_key"], "with_files": not options["without_logs"]}
        try:
            with _atomic_file(path) if path else _stdout() as target:
                totals = write_backup(target, **parts)
        except BackupError as error:
            raise CommandError(str(error)) from error
        except StorageError as error:
            raise CommandError(
                f"{storage_location()} cannot be read ({error}). Fix that, or add --without-logs."
            ) from None
        except OSError as error:
            raise CommandError(f"no backup was made ({error}). Check the folder and its free space.") from error
        except DatabaseError as error:
            raise CommandError(f"the database cannot be read ({error}). Run `hud doctor`.") from error
        report = f"Wrote {count_text(totals.rows, 'row')} and {count_text(totals.files, 'file')} to {path or 'stdout'}."
        if not options["with_secret_key"]:
            key = "HUD_SECRET_KEY" if os.environ.get("HUD_SECRET_KEY") else settings.HUD_DATA_DIR / "secret-key"
            report += f"\nThe backup does not include the secret key. Keep a copy of {key}, or add --with-secret-key."
        output = self.stdout if path else self.stderr
        output.write(report, style_func=str)


def _new_path(name: str) -> Path:
    """Return the path of the new backup, named by the time if a folder is given."""
    path = Path(name).expanduser()
    if path.is_dir() or name.endswith("/"):
        path /= f"gpu-hud-{timezone.now():%Y%m%d-%H%M%S}.tar.zst"
    if not path.parent.is_dir():
        raise CommandError(f"there is no folder {path.parent}. Create it, or name another.")
    if path.exists():
        raise CommandError(f"{path} exists already. Name a new file, or a folder.")
    if path.resolve().is_relative_to(Path(settings.MEDIA_ROOT).resolve()):
        raise CommandError(f"{path} is inside the folder being backed up. Name another folder.")
    return path


@contextmanager
def _atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that only its owner can read, and that gets its name only once it is complete."""
    descriptor, name = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(name).rename(path)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def _stdout() -> Iterator[IO[bytes]]:
    """Give stdout as a binary stream, unless it is a terminal."""
    if sys.stdout.isatty():
        raise CommandError("stdout is a terminal. Redirect it to a file; `docker compose` needs -T.", returncode=2)
    yield sys.stdout.buffer
    sys.stdout.buffer.flush()
