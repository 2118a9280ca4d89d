"""The demo: an ordinary `hud serve`, pointed at a simulated GitHub and a data folder of its own."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from datetime import UTC, datetime

from django.conf import settings
from django.core.management import CommandError
from filelock import FileLock, Timeout

from hud.core.analysis.weeks import WEEK, WEEKDAYS
from hud.core.links import served_url_file
from hud.management.supervisor import stop_event
from hud.simulator.demo import demo_world
from hud.simulator.github import LocalGitHub
from hud.simulator.world import World

TOKEN = "simulated-token"
EXTERNAL_SETTINGS = ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "GITHUB_", "GH_", "HUD_BASE_URL", "HUD_STORAGE_URL")
AMPLE_RATE_LIMIT = 1_000_000


def serve_demo(serve_arguments: Sequence[str]) -> int:
    """Serve the demo until it is stopped, and return the server's exit status.

    Its history ends at the present, so each start generates it anew.
    """
    folder = settings.HUD_DATA_DIR / "demo"
    lock = FileLock(settings.HUD_DATA_DIR / "demo.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise CommandError("the demo is running already. Stop it, or set HUD_DATA_DIR to another folder.") from None
    except OSError as error:
        raise CommandError(
            f"cannot write to {folder} ({error.strerror}). Set HUD_DATA_DIR to another folder."
        ) from None
    shutil.rmtree(folder, ignore_errors=True)
    now = datetime.now(UTC).replace(microsecond=0)
    world = demo_world(now)
    with lock, LocalGitHub(world, token=TOKEN, rate_limit=AMPLE_RATE_LIMIT) as github:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(EXTERNAL_SETTINGS)}
        environment |= {"HUD_DATA_DIR": str(folder), "HUD_SIMULATED": "true", "no_proxy": "127.0.0.1"}
        environment |= {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": TOKEN}
        environment["HUD_GITHUB_WRITES_PER_MINUTE"] = str(AMPLE_RATE_LIMIT)
        # Its two weeks of history are then two whole weeks of reports, on any day.
        environment["HUD_WEEK_START"] = WEEKDAYS[now.weekday()]
        since = now.date() - 2 * WEEK
        stop = stop_event()
        command = [sys.executable, "-P", "-m", "hud", "serve", world.name, "--since", str(since), *serve_arguments]
        with subprocess.Popen(command, env=environment) as server:
            # The server writes its URL once it has made the database.
            while server.poll() is None and not (folder / served_url_file().name).exists() and not stop.wait(0.2):
                pass
            with subprocess.Popen(_waiving_command(world), env=environment) as waiving:
                while server.poll() is None and not stop.wait(0.2):
                    pass
                waiving.terminate()
                server.terminate()
        return 0 if stop.is_set() else server.returncode


def _waiving_command(world: World) -> list[str]:
    """Return the command that adds the demo's waivers. It needs a process of its own to use the demo's database."""
    flakes = world.truth.flakes
    tests = flakes[0].test, next(flake.test for flake in flakes if flake.until)
    code = f"from hud.management.demo_waivers import quarantine_when_synced; quarantine_when_synced{tests!r}"
    return [sys.executable, "-P", "-m", "hud", "shell", "--verbosity=0", "--no-imports", "--command", code]
