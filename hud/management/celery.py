"""The command lines of Celery's processes, as they follow `python -m`."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from hud.management.launch import module_command

CELERY = ["celery", "--quiet", "--app", "hud.core.tasks.app"]
BEAT = [*CELERY, "beat"]


def worker_arguments(queues: Iterable[str], processes: int) -> list[str]:
    """Return the command line of a worker for these queues."""
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    return [*CELERY, "worker", "--queues", ",".join(queues), "--concurrency", str(processes), *alone]


def exec_python_module(arguments: Sequence[str]) -> NoReturn:
    """Replace this process with `python -m`, so that signals reach Celery itself. It needs Redis."""
    if not settings.REDIS_URL:
        raise CommandError("separate processes need REDIS_URL. Set it, or run `hud serve`, which has its own worker.")
    connection.close()
    os.execve(sys.executable, module_command(arguments), {**os.environ, "CELERY_SKIP_CHECKS": "1"})
