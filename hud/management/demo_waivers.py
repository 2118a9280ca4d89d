"""Quarantines two of the demo's flaky tests. Local waivers are not on GitHub, so no sync brings them."""

import time
from datetime import timedelta
from typing import Any

from django.utils import timezone

from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.sync.queries.gaps import is_catching_up
from hud.triage.models import Waiver
from hud.triage.services.quarantine import end_stopped_waivers, waive

OWNER = "sim-dev-03"
AGE = timedelta(days=12)
POLL_SECONDS = 2


def quarantine_when_synced(still_flaky: str, fixed: str) -> None:
    """Wait for the demo's first sync, and then add its waivers."""
    repository = Repository.objects.get()
    until = timezone.now() - timedelta(minutes=5)
    while is_catching_up(repository, until):
        time.sleep(POLL_SECONDS)
        repository.refresh_from_db()
    quarantine_flakes(repository, still_flaky, fixed)
    notify_workers_on_commit()


def quarantine_flakes(repository: Repository, still_flaky: str, fixed: str) -> None:
    """Waive both tests as of twelve days ago. One's waiver is then about to expire, and the other's ends by itself."""
    terms: dict[str, Any] = {"owner": f"{OWNER}@example.com", "reason": "Flaky (simulated)", "actor": OWNER, "days": 2}
    waivers = [waive(repository, test=still_flaky, **terms), waive(repository, test=fixed, gpus=["mi200"], **terms)]
    Waiver.objects.filter(pk__in=[waiver.pk for waiver in waivers]).update(opened_at=timezone.now() - AGE)
    end_stopped_waivers(repository)
