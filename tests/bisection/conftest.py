from datetime import timedelta

import pytest
import time_machine

from hud.bisection.services.automation import save_settings
from hud.triage.models import Incident
from tests.support.clock import NOW
from tests.support.work import drain


@pytest.fixture
def wait():
    """Call it to let time pass, and to do the work that is then due."""
    with time_machine.travel(NOW, tick=False) as traveller:

        def wait(**span):
            traveller.shift(timedelta(**span))
            drain()

        yield wait


@pytest.fixture
def switch_on(wait, sync):
    """Call it to sync and to switch bisection on. It returns the regression's incident."""

    def switch_on(**settings):
        save_settings(sync(), **{"mode": "on_request"} | settings)
        drain()
        return Incident.objects.get(kind="regression")

    return switch_on
