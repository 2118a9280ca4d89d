from datetime import timedelta

import pytest
import time_machine

from hud.bot.services.settings import save_bot_settings
from hud.core.models import Repository
from hud.core.services import queue
from hud.simulator.git import GitWorld
from hud.sync.services.polling import poll_work
from tests.bot.git_helpers import MAINTAINER
from tests.support.clock import NOW
from tests.support.pull_requests import replies_on, say
from tests.support.work import drain


@pytest.fixture
def clock():
    with time_machine.travel(NOW, tick=False) as traveller:
        yield traveller


@pytest.fixture
def switch_on(clock, sync):
    """Call it to sync, and then to switch the bot on."""

    def switch_on(**settings):
        repository = sync()
        save_bot_settings(repository, **{"mode": "on"} | settings)
        drain()
        return repository

    return switch_on


@pytest.fixture
def poll(clock):
    """Call it to let two minutes pass, or the given time, and to do the poll that is due."""

    def poll(**span):
        clock.shift(timedelta(**span or {"minutes": 2}))
        queue.requeue([poll_work(Repository.objects.get())])
        drain()

    return poll


@pytest.fixture
def git_world(tmp_path):
    return GitWorld(tmp_path / "origin.git")


@pytest.fixture
def ask(world, clock, poll):
    """Call it to comment a command, by default as a maintainer, and to poll. It returns the new replies as one text."""

    def ask(pull, command, author=MAINTAINER):
        before = len(replies_on(pull))
        clock.shift(timedelta(seconds=5))
        say(world, pull, f"@gpu-hud {command}", author)
        poll()
        return "".join(replies_on(pull)[before:]).strip()

    return ask
