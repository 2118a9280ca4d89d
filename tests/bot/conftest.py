from datetime import timedelta

import pytest
import time_machine

from hud.bot.services.settings import save_bot_settings
from hud.core.models import Repository
from hud.core.services import queue
from hud.sync.services.polling import poll_work
from tests.support.clock import NOW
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
