from datetime import timedelta

import pytest
import time_machine

from hud.accounts.services.tokens import create_token
from hud.maintenance.models import DrainSettings
from tests.support.bad_hosts import add_bad_host
from tests.support.clock import NOW
from tests.support.work import drain


@pytest.fixture
def clock():
    with time_machine.travel(NOW, tick=False) as traveller:
        yield traveller


@pytest.fixture
def repository(clock, world, sync):
    """It has a bad host, whose runner labels may be removed."""
    add_bad_host(world, NOW)
    repository = sync()
    DrainSettings.objects.create(repository=repository, removes_labels=True)
    return repository


@pytest.fixture
def ask(repository, client, clock):
    """Call it to post a step to the API, and to do the work. It returns the drain as it is then, or the refusal."""
    headers = {"Authorization": f"Bearer {create_token(repository, 'ops', 'triage', 'hud token')}"}
    root = f"/api/v1/repos/{repository.full_name}"

    def ask(step, host, **fields):
        clock.shift(timedelta(minutes=1))
        response = client.post(f"{root}/hosts/{step}", {"host": host, **fields}, "application/json", headers=headers)
        drain()
        answer = response.json()
        return client.get(f"{root}/drains", {"host": host}).json()["items"][0] if "id" in answer else answer

    return ask
