"""A migrated SQLite database to copy, since migrating takes longer than most files of tests."""

import hashlib
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from tests.support.processes import environment, hud

ROOT = Path(__file__).parents[2]
FILE_NAME = "hud.sqlite3"


def migrated_database():
    """Return the file that `hud migrate` makes. It is kept until a migration or a dependency changes."""
    sources = [ROOT / "requirements.txt", *sorted((ROOT / "hud" / "migrations").glob("*.py"))]
    digest = hashlib.sha1(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder = ROOT / ".pytest_cache" / "databases" / digest
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            result = hud("migrate", "--skip-checks", env=environment(folder))
            assert result.returncode == 0, result.stderr
            (folder / "complete").touch()
    return folder / FILE_NAME


@contextmanager
def migrated_copy(name):
    """Copy the migrated database to a file or a URI. One in memory lasts for the block."""
    with closing(sqlite3.connect(name, uri=True)) as copy:
        with closing(sqlite3.connect(migrated_database())) as original:
            original.backup(copy)
        yield


def migrated_folder(folder):
    """Make a data folder in which `hud` has nothing to migrate, and return it."""
    folder.mkdir(exist_ok=True)
    with migrated_copy(folder / FILE_NAME):
        return folder
