"""An empty, migrated database in a scratch folder, for a benchmark to fill."""

import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

import django

# Benchmarks import `tests.support`, which is not installed.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))


def start_django(folder: Path, **settings: str) -> None:
    """Set Django up on SQLite in `folder`, unless `settings` names another database.

    Settings in the caller's environment are ignored.
    """
    for name in list(os.environ):
        if name.startswith(("HUD_", "GITHUB_", "GH_", "DATABASE_URL", "REDIS_URL")):
            del os.environ[name]
    os.environ.update(settings, HUD_DATA_DIR=str(folder), DJANGO_SETTINGS_MODULE="hud.site.settings")
    django.setup()
    from hud.management.database import prepare_database

    prepare_database()


def machine() -> str:
    """Describe this machine in one line, for the heading of a result."""
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def peak_memory(pid: int | None = None) -> float:
    """Return the highest peak memory, in MB, of a process or any of its descendants. It needs Linux."""
    parents = {}
    peaks = {}
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError, KeyError):
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
            peaks[int(fields["Pid"])] = int(fields["VmHWM"].split()[0]) / 1024
            parents[int(fields["Pid"])] = int(fields["PPid"])

    def peak(process: int) -> float:
        return max([peaks[process], *(peak(child) for child, parent in parents.items() if parent == process)])

    return peak(pid or os.getpid())
