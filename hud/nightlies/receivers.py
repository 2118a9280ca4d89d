"""Stores the images that logs name, and parses their tags again when the conventions change."""

from pathlib import Path

from django.dispatch import receiver

from hud.ci.models import Job
from hud.core import signals
from hud.core.models import Repository
from hud.nightlies.services import reparse_tags, store_images


@receiver(signals.log_downloaded)
def on_log_downloaded(job: Job, path: Path, **_: object) -> None:
    """Store the images that the job's log names."""
    store_images(job, path)


@receiver(signals.rules_changed)
def on_rules_changed(repository: Repository, **_: object) -> None:
    """Parse the stored images' tags again."""
    reparse_tags(repository)
