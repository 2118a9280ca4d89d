"""Queues reading the owners of test files, as triage comes to know the files."""

from collections.abc import Collection

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.owners import services


@receiver(signals.jobs_ingested)
def on_jobs_ingested(repository: Repository, job_ids: Collection[int], **_: object) -> None:
    """Record the files of these jobs' failed tests."""
    if not repository.local:
        services.note_failed_files(repository, job_ids)


@receiver(signals.round_finished)
def on_round_finished(repository: Repository, **_: object) -> None:
    """Queue reading the owners, if that is due and GitHub has shown the repository."""
    if repository.html_url and not repository.local:
        services.request_reading(repository)
