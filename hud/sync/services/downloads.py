"""Downloads into a scratch file: from S3 where there is a copy, else from GitHub."""

import errno
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from hud.core.models import Repository
from hud.core.queries.disk import disk_problem
from hud.core.services.storage import StorageError
from hud.github.services.client import github_for
from ingest.errors import UnreadableError
from ingest.sources.errors import SourceError, UnavailableError
from ingest.sources.s3 import S3Copies

S3_BACKOFF = timedelta(minutes=10)
ABANDONED_AFTER = timedelta(days=1)
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.EACCES, errno.ENOTDIR, errno.EEXIST)

_unreachable_until: dict[int, datetime] = {}


class LowDiskError(Exception):
    """Raised when there is too little free disk space to download anything."""


@contextmanager
def scratch_file() -> Iterator[Path]:
    """Yield a path to download to, and delete the file afterwards. Raises LowDiskError or StorageError.

    It is in the data folder, since the system's temporary folder is often small or in memory.
    """
    folder = settings.HUD_DATA_DIR / "scratch"
    with raising_storage_errors():
        folder.mkdir(parents=True, exist_ok=True)
        problem = disk_problem()
        if problem:
            raise LowDiskError(problem)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            yield Path(scratch, "download")


@contextmanager
def raising_storage_errors() -> Iterator[None]:
    """Turn a failure of the scratch folder's disk into StorageError."""
    try:
        yield
    except (OSError, UnreadableError) as error:
        # Our own disk's failure says nothing about the download, which must not be given up as unreadable.
        cause = error if isinstance(error, OSError) else error.__cause__
        if isinstance(cause, OSError) and cause.errno in DISK_ERRORS:
            folder = settings.HUD_DATA_DIR / "scratch"
            raise StorageError(f"nothing can be stored in {folder} ({cause.strerror})") from error
        raise


def remove_abandoned_downloads() -> None:
    """Delete the scratch folders that killed workers left behind."""
    cutoff = (timezone.now() - ABANDONED_AFTER).timestamp()
    for folder in (settings.HUD_DATA_DIR / "scratch").glob("*"):
        try:
            if folder.stat().st_mtime < cutoff:
                shutil.rmtree(folder)
        except FileNotFoundError:
            continue


def try_s3(repository: Repository, read: Callable[[S3Copies], object]) -> bool:
    """Call `read` with the repository's S3 client, and return whether it worked.

    GitHub remains, so no failure of S3 is an error. An unreachable bucket is skipped for `S3_BACKOFF`.
    """
    if _unreachable_until.get(repository.pk, timezone.now()) > timezone.now():
        return False
    http = github_for(repository).transport.http
    try:
        read(S3Copies(http, repository.full_name, repository.s3_logs_url, repository.s3_artifacts_url))
    except UnavailableError:
        _unreachable_until[repository.pk] = timezone.now() + S3_BACKOFF
        return False
    except SourceError:
        return False
    return True
