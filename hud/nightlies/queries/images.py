"""The images that jobs built, and the newest good one of each branch and family."""

import re
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max, Q, QuerySet

from hud.core.models import Repository
from hud.nightlies.models import Image
from hud.triage.queries.grid import BRANCH_ORIGINS

BUILD_PASSED = Q(job__conclusion="success")


@dataclass(frozen=True)
class ImageSeries:
    newest: Image
    """The newest good one, if any is."""
    last_built_at: datetime

    @property
    def is_good(self) -> bool:
        return self.newest.job.conclusion == "success"

    @property
    def has_failed_since(self) -> bool:
        return self.last_built_at > self.newest.created_at


def listed_images(repository: Repository) -> QuerySet[Image]:
    images = Image.objects.filter(repository=repository).select_related("job__lane").defer("job__step_rows")
    return images.order_by("-created_at", "-job_id", "id")


def newest_images(repository: Repository, until: datetime | None = None) -> list[ImageSeries]:
    """Of any age. A pull request's build is never offered: a stranger can make its log name any image."""
    own = listed_images(repository).filter(job__origin__in=BRANCH_ORIGINS)
    own = own.filter(created_at__lte=until) if until else own
    times = (
        own.order_by().values_list("series").annotate(Max("created_at"), good=Max("created_at", filter=BUILD_PASSED))
    )
    wanted = {series: (good or last, last) for series, last, good in times}
    found: dict[str, ImageSeries] = {}
    for image in own.filter(created_at__in={moment for moment, _ in wanted.values()}):
        moment, last = wanted.get(image.series, (None, image.created_at))
        if image.created_at == moment and not (image.series in found and found[image.series].is_good):
            found[image.series] = ImageSeries(image, last)
    ordered = sorted(found.values(), key=lambda item: (item.newest.family or "", item.newest.tag))
    return sorted(ordered, key=lambda item: _version_order(item.newest.branch), reverse=True)


def _version_order(branch: str | None) -> tuple[bool, bool, list[int]]:
    """From the last: tags with no branch, releases by their numbers, and then the likes of `nightly`."""
    numbers = [int(digits) for digits in re.findall(r"[0-9]{1,9}", branch or "")]
    return bool(branch), not numbers, numbers
