"""Free space on the data folder's disk."""

import errno
import shutil
import sqlite3

from django.conf import settings

from ingest.limits import size_text

POSTGRES_DISK_FULL = "53100"
SQLITE_DISK_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)


def is_disk_full(error: BaseException) -> bool:
    """Return whether an error of the system or of the database says that a disk has no room."""
    cause = error.__cause__
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(cause, "sqlstate", None) == POSTGRES_DISK_FULL
        or getattr(cause, "sqlite_errorcode", None) in SQLITE_DISK_FULL
    )


def free_bytes() -> int:
    """Return the free space where the data folder is, or will be created."""
    folder = settings.HUD_DATA_DIR
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


def disk_problem() -> str:
    """Return a sentence saying that downloads are paused for lack of space, or nothing if they are not."""
    free = free_bytes()
    needed = settings.HUD_MIN_FREE_BYTES
    if free >= needed:
        return ""
    return (
        f"downloads are paused: the data folder's disk has {size_text(free)} free, and needs {size_text(needed)}. "
        "Free some space, or lower HUD_MIN_FREE_BYTES."
    )
