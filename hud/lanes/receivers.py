"""Queues an update of the lanes whose jobs have changed."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.lanes.services.updating import note_lane_jobs


@receiver(signals.jobs_ingested)
def on_jobs_ingested(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    note_lane_jobs(repository, job_ids)
