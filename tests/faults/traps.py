"""Faults that strike inside a worker. A file in the data folder sets one, for the next pull request that is read."""

import os
import signal
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from unittest.mock import patch

from django.conf import settings

from hud.core.models.work import WorkKind
from hud.core.services import time_limits
from hud.site import worker
from ingest.sources.github import GitHub

perform = worker._perform
compare = GitHub.compare


def freeze(*arguments):
    """It has GitHub's answer, and has not stored it."""
    answer = compare(*arguments)
    if not (settings.HUD_DATA_DIR / "frozen").is_symlink():
        (settings.HUD_DATA_DIR / "frozen").symlink_to(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGSTOP)
    return answer


def hang(*_):
    time.sleep(3600)


def hang_uninterruptibly(*_):
    while True:
        with suppress(BaseException):
            hang()


def perform_with_trap(work):
    with ExitStack() as patches:
        for trap in (freeze, hang, hang_uninterruptibly) if work.kind == WorkKind.PULL else ():
            with suppress(FileNotFoundError):
                (settings.HUD_DATA_DIR / trap.__name__).unlink()
                if trap is freeze:
                    patches.enter_context(patch.object(GitHub, "compare", trap))
                else:
                    patches.enter_context(patch.dict(worker.HANDLERS, {work.kind: trap}))
                    patches.enter_context(patch.dict(time_limits.LIMITS_BY_KIND, {work.kind: timedelta(seconds=4)}))
                break
        return perform(work)
