"""Queues a refresh of the GPU time of the jobs that triage has judged."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.usage.services.rollups import mark_gpu_time_stale


@receiver(signals.jobs_judged)
def on_jobs_judged(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Mark the days of jobs that have new facts or verdicts as stale."""
    mark_gpu_time_stale(repository, job_ids)
