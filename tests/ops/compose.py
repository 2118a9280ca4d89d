"""Runs the services of docker-compose.yml as plain processes, each with folders of its own like a machine."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.processes import HUD, environment

FILE = Path(__file__).resolve().parents[2] / "docker-compose.yml"
INNERMOST_VARIABLE = re.compile(r"\$\{(\w+):([-?])([^${}]*)\}")


def services(variables):
    """With `variables` filled in as Compose does it."""

    def fill(match):
        name, operator, fallback = match.groups()
        if operator == "?" and not variables.get(name):
            raise LookupError(fallback)
        return variables.get(name) or fallback

    text = FILE.read_text()
    while INNERMOST_VARIABLE.search(text):
        text = INNERMOST_VARIABLE.sub(fill, text)
    return yaml.safe_load(text)["services"]


@dataclass
class Container:
    name: str
    process: subprocess.Popen
    env: dict
    healthcheck: list
    log: Path

    def is_healthy(self):
        assert self.process.poll() is None, self.log.read_text()
        program, *arguments = self.healthcheck[1:]
        command = [sys.executable if program == "python" else program, *arguments]
        return subprocess.run(command, capture_output=True).returncode == 0

    def entries(self):
        return [json.loads(line) for line in self.log.read_text().splitlines() if line.startswith("{")]


class Project(ExitStack):
    """`dot_env` stands for the file .env. `addresses` replaces the names that only a container would know."""

    def __init__(self, folder, dot_env, addresses):
        super().__init__()
        self.folder = folder
        self.dot_env = dot_env
        self.addresses = addresses
        self.containers = []

    def definition(self, name):
        """The service's environment, command and health check, for one more container."""
        folder = self.folder / f"{name}-{len(self.containers)}"
        folder.mkdir(exist_ok=True)
        text = json.dumps(services(self.dot_env)[name])
        places = self.addresses | {"/tmp/alive": f"{folder}/alive", '"/data"': json.dumps(f"{folder}/data")}
        service = json.loads(re.sub("|".join(map(re.escape, places)), lambda match: places[match[0]], text))
        declared = {key: value or "" for key, value in service["environment"].items()}
        env = environment(folder) | self.dot_env | declared
        return folder, env, shlex.split(service["command"]), service.get("healthcheck", {}).get("test")

    def start(self, name):
        folder, env, command, healthcheck = self.definition(name)
        out = self.enter_context((folder / "log").open("w"))
        process = subprocess.Popen([HUD, *command], env=env, cwd=folder, stdout=out, stderr=out, start_new_session=True)
        self.callback(_kill, process)
        self.containers.append(Container(name, process, env, healthcheck, folder / "log"))
        return self.containers[-1]


def _kill(process):
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
