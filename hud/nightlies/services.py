"""Stores the images that a job's log says it built."""

from dataclasses import asdict, fields
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import F

from hud.ci.models import Job
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.services.conventions import conventions
from hud.nightlies.models import Image
from hud.sync.services.image_builds import has_building_step, is_named_a_builder
from ingest.parsers.images import parse_tag, read_images
from ingest.parsers.refs import is_dispatch_branch
from ingest.records.images import TagParts

PARSED_FIELDS = [*(part.name for part in fields(TagParts)), "gpu", "series"]


def store_images(job: Job, log: Path) -> None:
    """Replace the job's images with those that its log names.

    This reads the log a second time, so it is done only for a job that may have built one. What a bisection
    builds from an old commit is not the newest image.
    """
    if is_dispatch_branch(job.branch):
        return
    if job.shard or not (is_named_a_builder(job) or has_building_step(job) or not job.steps):
        return
    with log.open("rb") as stream:
        records = read_images(stream, conventions().images, settings.HUD_LIMITS)
    common = {"repository_id": job.repository_id, "job": job, "created_at": job.run.created_at}
    images = [_parsed(Image(**common, **asdict(record)), job.lane_id) for record in records]
    if images:
        with transaction.atomic():
            job.images.all().delete()
            Image.objects.bulk_create(images, ignore_conflicts=True)


def reparse_tags(repository: Repository) -> None:
    """Parse the tags of all the repository's images again, with the current conventions."""
    images = Image.objects.filter(repository=repository).annotate(lane=F("job__lane_id"))
    Image.objects.bulk_update([_parsed(image, image.lane) for image in images], PARSED_FIELDS, batch_size=200)


def _parsed(image: Image, lane_id: int) -> Image:
    """Set the image's `PARSED_FIELDS` from its tag, and return it."""
    parts = parse_tag(image.tag, conventions().images)
    for name, value in asdict(parts).items():
        setattr(image, name, value)
    image.gpu = parts.family and conventions().family_of_gfx(parts.family)
    image.series = digest_of(parts.branch, parts.family) if parts.branch or parts.family else digest_of(str(lane_id))
    return image
