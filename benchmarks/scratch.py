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
    """Uses SQLite in `folder`, unless `settings` names another database. The caller's own settings are ignored."""
    for name in list(os.environ):
        if name.startswith(("HUD_", "GITHUB_", "GH_", "DATABASE_URL", "REDIS_URL")):
            del os.environ[name]
    os.environ.update(settings, HUD_DATA_DIR=str(folder), DJANGO_SETTINGS_MODULE="hud.site.settings")
    django.setup()
    from hud.management.database import prepare_database

    prepare_database()


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def peak_memory(pid: int | None = None) -> float:
    """The most megabytes that this process, or any one below it, has held. For Linux."""
    parents = {}
    peaks = {}
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError, KeyError):
            facts = dict(line.split(":", 1) for line in status.read_text().splitlines())
            peaks[int(facts["Pid"])] = int(facts["VmHWM"].split()[0]) / 1024
            parents[int(facts["Pid"])] = int(facts["PPid"])

    def peak(own: int) -> float:
        return max([peaks[own], *(peak(child) for child, parent in parents.items() if parent == own)])

    return peak(pid or os.getpid())
