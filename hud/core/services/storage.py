"""Where logs and other files are kept: a folder, or a bucket."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage


class StorageError(OSError):
    """Files cannot be stored or fetched until a person fixes the disk or the bucket."""


def storage_location() -> str:
    """Return the bucket's URL or the folder's path, for messages."""
    return str(settings.HUD_STORAGE_URL or settings.MEDIA_ROOT)


def store_file(name: str, content: IO[bytes]) -> str:
    """Store a file, replacing any of that name, and return the name that it got."""
    try:
        with suppress(FileNotFoundError):
            default_storage.delete(name)
        return default_storage.save(name, File(content))
    except OSError as error:
        raise StorageError(f"nothing can be stored in {storage_location()} ({error.strerror or error})") from error


def stored_names(folder: str = "") -> Iterator[str]:
    """Yield the name of every stored file in the folder and below it. `folder` ends with a slash."""
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    yield from (folder + name for name in sorted(files))
    for name in sorted(folders):
        yield from stored_names(f"{folder}{name}/")
