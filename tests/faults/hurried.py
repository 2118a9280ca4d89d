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
    "hud.mail.services.scheduling:ALERT_CHECK_INTERVAL": timedelta(seconds=2),
    "hud.mail.services.reports:RECHECK_INTERVAL": timedelta(seconds=1),
    "hud.sync.services.webhooks.run_events:RUN_WEBHOOK_WAIT": timedelta(seconds=1),
    "ingest.sources.http:TIMEOUT_SECONDS": (10, 2),
}


class Hurried(AppConfig):
    name = "tests.faults"

    def ready(self):
        for name, wait in WAITS.items():
            module, _, constant = name.partition(":")
            # An old name could be read too, but setting it would change nothing.
            assert constant in vars(pkgutil.resolve_name(module)), name
            setattr(pkgutil.resolve_name(module), constant, wait)
        pkgutil.resolve_name("hud.site.worker")._perform = pkgutil.resolve_name("tests.faults.traps:perform_with_trap")


INSTALLED_APPS = [*INSTALLED_APPS, "tests.faults.hurried.Hurried"]
