"""The images that jobs built, and the newest good one of each branch and family."""

import re
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Max, QuerySet

from hud.ci.models import conditions
from hud.core.models import Repository
from hud.nightlies.models import Image

BUILD_PASSED = conditions.passed("job__")


@dataclass(frozen=True)
class ImageSeries:
    """The images of one branch and family, represented by the newest good one."""

    newest: Image
    """The newest good image or, if no build has passed, the newest."""
    last_built_at: datetime

    @property
    def is_good(self) -> bool:
        """Whether any build of the series has passed."""
        return self.newest.job.conclusion == "success"

    @property
    def has_failed_since(self) -> bool:
        """Whether a build newer than the good image failed."""
        return self.last_built_at > self.newest.created_at


def listed_images(repository: Repository) -> QuerySet[Image]:
    """Return the repository's images with their jobs and lanes, newest first."""
    images = Image.objects.filter(repository=repository).select_related("job__lane").defer("job__step_rows")
    return images.order_by("-created_at", "-job_id", "id")


def newest_images(repository: Repository, until: datetime | None = None) -> list[ImageSeries]:
    """Return each series with its newest good image, however old, as of `until`.

    A pull request's build is never offered, since its author can make its log name any image.
    """
    images = listed_images(repository).filter(conditions.on_any_branch("job__"))
    if until:
        images = images.filter(created_at__lte=until)
    by_series = images.order_by().values_list("series")
    times = by_series.annotate(Max("created_at"), good=Max("created_at", filter=BUILD_PASSED))
    shown_at = {}
    last_built_at = {}
    for series, last, last_good in times:
        shown_at[series] = last_good or last
        last_built_at[series] = last
    newest: dict[str, ImageSeries] = {}
    for image in images.filter(created_at__in=set(shown_at.values())):
        has_good_image = image.series in newest and newest[image.series].is_good
        if image.created_at == shown_at.get(image.series) and not has_good_image:
            newest[image.series] = ImageSeries(image, last_built_at[image.series])
    ordered = sorted(newest.values(), key=lambda item: (item.newest.family or "", item.newest.tag))
    return sorted(ordered, key=lambda item: _version_order(item.newest.branch), reverse=True)


def _version_order(branch: str | None) -> tuple[bool, bool, list[int]]:
    """Return a sort key that puts tags with no branch first, then releases by number, then names like `nightly`."""
    numbers = [int(digits) for digits in re.findall(r"[0-9]{1,9}", branch or "")]
    return bool(branch), not numbers, numbers
