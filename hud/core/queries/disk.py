"""Free space on the data folder's disk."""

import shutil

from django.conf import settings

from ingest.limits import size_text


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
