"""The product's settings, with shorter waits. Polling keeps its pace, so that it cannot hide what a fault has lost."""

import pkgutil
from datetime import timedelta

from django.apps import AppConfig

from hud.site.settings import *  # noqa: F403
from hud.site.settings import INSTALLED_APPS

WAITS = {
    "hud.bisection.services.dispatching:RECHECK_INTERVAL": timedelta(seconds=1),
    "hud.bisection.services.dispatching:SEARCH_INTERVAL": timedelta(seconds=1),
    "hud.core.services.queue:LEASE": timedelta(seconds=3),
    "hud.core.services.leases:EXIT_GRACE_SECONDS": 2,
    "hud.site.worker:RETRY_SECONDS": (1, 1, 1, 2, 4, 8, 16),
    "hud.site.worker:STORAGE_WAIT": timedelta(seconds=1),
    "hud.mail.services.scheduling:LOOK_FOR_ALERTS": timedelta(seconds=2),
    "hud.mail.services.reports:LOOK_AGAIN": timedelta(seconds=1),
    "hud.sync.services.webhooks.run_events:PATIENCE": timedelta(seconds=1),
    "ingest.sources.http:TIMEOUT_SECONDS": (10, 2),
}


class Hurried(AppConfig):
    name = "tests.faults"

    def ready(self):
        for name, wait in WAITS.items():
            module, _, constant = name.partition(":")
            assert pkgutil.resolve_name(name)
            setattr(pkgutil.resolve_name(module), constant, wait)
        pkgutil.resolve_name("hud.site.worker")._perform = pkgutil.resolve_name("tests.faults.traps:perform_with_trap")


INSTALLED_APPS = [*INSTALLED_APPS, "tests.faults.hurried.Hurried"]
