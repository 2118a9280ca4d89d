"""Throwaway PostgreSQL and Redis servers, started from the binaries on this machine."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def find_program(*names):
    """Debian keeps PostgreSQL's server off the PATH. A missing program skips the test, except in CI."""
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
    for name in names:
        program = shutil.which(name, path=os.pathsep.join(folders))
        if program:
            return program
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{names[0]} is not installed")


def wait_until(condition, what, seconds=120):
    """Returns the condition's first true value. The limit only ends a hang; it measures nothing."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            value = condition()
            if value:
                return value
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting for {what}")


def postgres_url(port, database="postgres"):
    return f"postgres://hud@127.0.0.1:{port}/{database}"


@contextmanager
def postgres_server(port, *, durable=False):
    with postgres_cluster(port, durable=durable):
        yield postgres_url(port)


@contextmanager
def postgres_cluster(port, *, durable=False):
    """Gives a context in which the server is down, as after a crash."""
    programs = Path(find_program("initdb")).resolve().parent
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="hud-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=hud", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-p {port} -h 127.0.0.1 -k {folder} -c fsync={'on' if durable else 'off'}"
        start = partial(run, "pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", options)
        stop = partial(run, "pg_ctl", "stop", "--mode=immediate")

        @contextmanager
        def crashed():
            stop()
            try:
                yield
            finally:
                start()

        start()
        try:
            yield crashed
        finally:
            stop()


@contextmanager
def redis_server(port):
    command = [find_program("redis-server", "valkey-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, "Redis")
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            server.terminate()
