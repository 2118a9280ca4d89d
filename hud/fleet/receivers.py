"""Queues a refresh of the daily rollups of the pools whose jobs have changed."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.fleet.services import mark_pool_days_stale


@receiver(signals.jobs_ingested)
def on_jobs_ingested(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Mark the days of new or changed jobs as stale."""
    mark_pool_days_stale(repository, job_ids)
