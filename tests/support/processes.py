"""Runs `hud` as its users do, in a process of its own."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.servers import wait_until

HUD = Path(sys.executable).with_name("hud")


def environment(data_dir, github=None, **settings):
    # An empty PATH hides `gh`, and with it the developer's own token.
    base = {**os.environ, "PATH": "", "HUD_DATA_DIR": str(data_dir), "HUD_MIN_FREE_BYTES": "0"}
    base.pop("DJANGO_SETTINGS_MODULE", None)
    return base | ({"GITHUB_API_URL": github.url, "GITHUB_TOKEN": github.token} if github else {}) | settings


def hud(*arguments, env):
    return subprocess.run([HUD, *map(str, arguments)], env=env, capture_output=True, text=True, timeout=300)


@dataclass
class Server:
    process: subprocess.Popen
    log: Path
    url: str = ""

    @property
    def output(self):
        return self.log.read_text()

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=60) as response:
            return response.read().decode()

    def api(self, repository, route):
        return json.loads(self.get(f"/api/v1/repos/{repository}/{route}"))

    def processes(self):
        """The id, parent and command of everything that the server started."""
        listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,pgid=,stat=,args="], text=True)
        rows = (line.split(maxsplit=4) for line in listing.splitlines())
        return [
            (int(pid), int(parent), command)
            for pid, parent, group, state, command in rows
            if int(group) == self.process.pid and not state.startswith("Z")
        ]


@contextmanager
def serving(*arguments, env, log, cwd=None):
    command = [HUD, "serve", "--port", "0", *arguments]
    with (
        log.open("w") as out,
        subprocess.Popen(command, env=env, cwd=cwd, stdout=out, stderr=out, start_new_session=True) as process,
    ):
        server = Server(process, log)
        try:
            wait_until(lambda: "Ctrl-C" in server.output or process.poll() is not None, "the URL")
            announced = re.search(r"is at (\S+)", server.output)
            assert announced, server.output
            server.url = announced[1]
            wait_until(lambda: server.get("/healthz"), "the web server")
            yield server
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
