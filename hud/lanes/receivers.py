"""Queues an update of the lanes whose jobs have changed."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.lanes.services.updating import mark_runs_stale


@receiver(signals.jobs_ingested)
def on_jobs_ingested(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Mark the runs of new or changed jobs for a new rollup."""
    mark_runs_stale(repository, job_ids)
