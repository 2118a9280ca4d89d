"""Queues bisection's work when results arrive or incidents change."""

from collections.abc import Collection

from django.dispatch import receiver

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
