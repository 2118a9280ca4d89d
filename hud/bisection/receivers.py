"""Queues bisection's work when results arrive or incidents change."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.bisection.queries.settings import bisection_settings
from hud.bisection.services import automation, bisections
from hud.core import signals
from hud.core.models import Repository


@receiver(signals.jobs_ingested)
def on_jobs_ingested(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Wake the bisections that these jobs are steps of."""
    bisections.jobs_ingested(repository, job_ids)


@receiver(signals.round_finished)
def on_round_finished(repository: Repository, **_: object) -> None:
    """Queue a look at the open regressions."""
    automation.request_planning(repository)


@receiver(signals.app_permissions_wanted)
def on_app_permissions_wanted(repository: Repository, **_: object) -> dict[str, str]:
    """Return what the App needs to create a branch at an old commit, if bisection is on."""
    return {"contents": "write", "workflows": "write"} if bisection_settings(repository).is_on else {}
