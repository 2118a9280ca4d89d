"""Updates the GPU time of the jobs that triage has judged."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.usage.services.rollups import update_gpu_time


@receiver(signals.jobs_judged)
def on_jobs_judged(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Update the GPU time of jobs that have new verdicts."""
    update_gpu_time(repository, job_ids)
