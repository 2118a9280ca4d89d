"""Updates the daily rollups of the pools whose jobs have changed."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.fleet.services import update_pool_days


@receiver(signals.jobs_ingested)
def on_jobs_ingested(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Recompute the pool rollups of the days of new or changed jobs."""
    update_pool_days(repository, job_ids)
