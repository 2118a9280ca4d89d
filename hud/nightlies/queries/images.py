"""The images that jobs built, the newest good one of each series, and the builds that fail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Max, OuterRef, Q, QuerySet, Subquery

from hud.ci.models import Job, JobQuerySet, Lane, conditions
from hud.core.analysis.grouping import group_by
from hud.core.analysis.headlines import FAILED, PASSED
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.nightlies.models import Image
from hud.triage.queries.jobs import listed_jobs

BUILD_PASSED = conditions.passed("job__")
RETIRED_AFTER = timedelta(days=14)
"""A lane that has built nothing for this long, while others did, no longer counts as failing."""

SeriesKey = tuple[str, str | None]
"""`Image.series` and the Python version."""


@dataclass(frozen=True)
class ImageSeries:
    """The images of one branch, family and Python version, represented by the newest good one."""

    newest: Image
    """The newest good image or, if no build has passed, the newest."""
    last_built_at: datetime
    failed_job_id: int | None = None
    """A build of it that failed, and that no passing one has followed."""

    @property
    def is_good(self) -> bool:
        """Whether any build of the series has passed."""
        return self.newest.job.conclusion == "success"

    @property
    def has_failed_since(self) -> bool:
        """Whether a build newer than the good image failed."""
        return self.is_good and self.failed_job_id is not None


@dataclass(frozen=True)
class ImageStatus:
    """Every series of images, and the failing builds that belong to none."""

    series: Sequence[ImageSeries]
    other_failures: int
    """The number of lanes whose newest build failed, and that have never named an image."""

    @property
    def failing(self) -> int:
        """The number of series whose newest build failed."""
        return sum(item.has_failed_since or not item.is_good for item in self.series)

    @property
    def marks(self) -> list[str]:
        """The marks that the headline follows from."""
        return [FAILED] if self.failing or self.other_failures else [PASSED for _ in self.series]


def listed_images(repository: Repository) -> QuerySet[Image]:
    """Return the repository's images with their jobs and lanes, newest first."""
    images = Image.objects.filter(repository=repository).select_related("job__lane").defer("job__step_rows")
    return images.order_by("-created_at", "-job_id", "id")


def newest_images(repository: Repository, until: datetime | None = None) -> list[ImageSeries]:
    """Return each series with its newest good image, however old, as of `until`.

    A pull request's build is never offered, since its author can make its log name any image.
    """
    images = _branch_images(repository, until)
    by_series = images.order_by().values_list("series", "python")
    times = by_series.annotate(
        Max("created_at"),
        good=Max("created_at", filter=BUILD_PASSED),
        failed=Max("created_at", filter=Q(job__failed=True)),
    )
    times_by_key = {(series, python): rest for series, python, *rest in times}
    candidates = images.filter(created_at__in={at for row in times_by_key.values() for at in row if at})
    newest = []
    for key, group in group_by(candidates, _series_key).items():
        last, good, failed = times_by_key[key]
        shown = [image for image in group if image.created_at == (good or last)]
        if shown:
            image = next((image for image in shown if image.job.conclusion == "success"), shown[0])
            failures = (other.job_id for other in group if other.job.failed and other.created_at > image.created_at)
            newest.append(ImageSeries(image, last, next(failures, None) if failed else None))
    newest.sort(key=lambda item: (item.newest.family or "", _version_order(item.newest.python), item.newest.tag))
    return sorted(newest, key=lambda item: _version_order(item.newest.branch), reverse=True)


def image_status(repository: Repository, until: datetime | None = None) -> ImageStatus:
    """Return the series of `newest_images`, each marked with its lane's newest build if that failed.

    A build that dies before it prints a tag counts against the images that its lane named last.
    """
    series = {_series_key(item.newest): item for item in newest_images(repository, until)}
    failed_jobs = _failing_builds(repository, until)
    images = _branch_images(repository, until).filter(job__lane__in=failed_jobs)
    last_named = images.order_by().values("job__lane_id").annotate(at=Max("created_at"))
    named_at = {row["job__lane_id"]: row["at"] for row in last_named}
    for image in images.filter(created_at__in=named_at.values()):
        key = _series_key(image)
        if image.created_at == named_at[image.job.lane_id] and key in series:
            series[key] = replace(series[key], failed_job_id=failed_jobs[image.job.lane_id])
    return ImageStatus(list(series.values()), len(failed_jobs.keys() - named_at.keys()))


def untagged_failures(repository: Repository) -> JobQuerySet:
    """Return the branches' builds that failed before they named an image, newest first."""
    builds = listed_jobs(repository).on_any_branch().filter(lane__in=_building_lanes(repository), shard=None)
    return builds.filter(failed=True, images=None).order_by("-created_at", "-id")


def _branch_images(repository: Repository, until: datetime | None) -> QuerySet[Image]:
    images = listed_images(repository).filter(conditions.on_any_branch("job__"))
    return images.filter(created_at__lte=until) if until else images


def _series_key(image: Image) -> SeriesKey:
    return image.series, image.python


def _building_lanes(repository: Repository) -> set[int]:
    """Return the ids of the lanes that have named an image, or whose name says that they build one."""
    builders = conventions().images.builders
    lanes = Lane.objects.filter(repository=repository).values_list("id", "workflow", "prefix")
    by_name = {lane_id for lane_id, *names in lanes if any(map(builders.search, names))}
    return by_name | set(Image.objects.filter(repository=repository).values_list("job__lane_id", flat=True).distinct())


def _failing_builds(repository: Repository, until: datetime | None) -> dict[int, int]:
    """Return, by lane id, the id of each building lane's newest job on a branch, if that failed."""
    builds = Job.objects.filter(lane=OuterRef("pk"), shard=None).on_any_branch().passed_or_failed()
    if until:
        builds = builds.filter(created_at__lte=until)
    newest_id = Subquery(builds.order_by("-created_at", "-id").values("id")[:1])
    ids = Lane.objects.filter(pk__in=_building_lanes(repository)).values_list(newest_id, flat=True)
    jobs = list(Job.objects.filter(id__in=list(ids)).only("lane", "failed", "created_at"))
    newest = max((job.created_at for job in jobs), default=None)
    return {job.lane_id: job.id for job in jobs if newest and job.failed and newest - job.created_at < RETIRED_AFTER}


def _version_order(branch: str | None) -> tuple[bool, bool, list[int]]:
    """Return a sort key that puts tags with no branch first, then releases by number, then names like `nightly`."""
    numbers = [int(digits) for digits in re.findall(r"[0-9]{1,9}", branch or "")]
    return bool(branch), not numbers, numbers
