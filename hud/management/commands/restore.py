"""`hud restore`: loads a backup, then migrates the database."""

import os
import sys
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import DatabaseError
from django.utils import timezone

from hud.core.analysis.formatting import count_text
from hud.core.services.encryption import key_fingerprint
from hud.management.base import HudCommand
from hud.management.database import migration_lock, prepare_database
from hud.ops.services.backup.format import BackupError
from hud.ops.services.backup.restoring import RestoreResult, restore_backup
from ingest.errors import first_line


class Command(HudCommand):
    help = "Restore a backup into SQLite or PostgreSQL. Stop the service first."
    # The database is brought to the backup's version first, and upgraded afterwards.
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="from `hud backup`, or - for stdin")
        parser.add_argument("--replace", action="store_true", help="delete the existing data first")

    def handle(self, *args: Any, **options: Any) -> None:
        name = options["file"]
        if name == "-" and sys.stdin.isatty():
            raise CommandError(
                "stdin is a terminal. Redirect the backup to it; `docker compose` needs -T.", returncode=2
            )
        try:
            source = os.fdopen(sys.stdin.fileno(), "rb") if name == "-" else Path(name).expanduser().open("rb")
        except OSError as error:
            raise CommandError(
                f"cannot read {name} ({error.strerror}). Name the file that `hud backup` wrote."
            ) from None
        try:
            with source, migration_lock():
                restored = restore_backup(source, replace=options["replace"])
        except BackupError as error:
            raise CommandError(f"nothing was restored: {error}") from error
        except DatabaseError as error:
            cause = first_line(error)
            raise CommandError(
                f"nothing was restored: the database cannot be used ({cause}). "
                "Check DATABASE_URL and the disk, or move a damaged SQLite file away."
            ) from error
        except OSError as error:
            raise CommandError(f"nothing was restored: {error}. Fix that and try again.") from error
        key_note = _restore_secret_key(restored)
        prepare_database()
        totals = restored.totals
        made_at = restored.manifest.made_at[:16].replace("T", " ")
        self.stdout.write(
            f"Restored {count_text(totals.rows, 'row')} and {count_text(totals.files, 'file')}, as of {made_at} UTC."
        )
        if key_note:
            self.stdout.write(key_note)


def _restore_secret_key(restored: RestoreResult) -> str:
    """Install the backup's secret key if it has another, and return what the operator must know of it."""
    if restored.manifest.key_mark == key_fingerprint():
        return ""
    path = settings.HUD_DATA_DIR / "secret-key"
    if not restored.secret_key:
        if not restored.has_secrets:
            return ""
        return (
            "The backup's secrets, such as the GitHub App's, were encrypted with another key. "
            f"Set HUD_SECRET_KEY to that key, or put it in {path}; otherwise enter them again."
        )
    if path.exists():
        path.rename(path.with_name(f"secret-key.before-{timezone.now():%Y%m%d-%H%M%S}"))
    path.touch(mode=0o600)
    path.write_text(restored.secret_key)
    if os.environ.get("HUD_SECRET_KEY", "").strip():
        return f"The backup's secret key is in {path}, but HUD_SECRET_KEY overrides it. Copy the key there."
    return f"The backup's secret key is in {path}."
