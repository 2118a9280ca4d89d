"""Recognizes the jobs that build Docker images."""

from collections.abc import Iterable

from hud.ci.models import Job
from hud.core.services.conventions import conventions


def may_build_image(job: Job) -> bool:
    """Return whether the job may build an image, which makes its log worth downloading even if it passed."""
    if job.shard:
        return False
    return is_named_a_builder(job) or (job.run.event == "schedule" and has_building_step(job))


def is_named_a_builder(job: Job) -> bool:
    """Return whether the name of the job or its workflow matches the conventions' pattern for image builders."""
    return any(conventions().images.builders.search(name) for name in (job.name, job.run.workflow))


def has_building_step(job: Job) -> bool:
    """Return whether a step's name says that it builds or pushes an image.

    Many jobs pull an image, or log in to a registry, only to run in it.
    """
    names = (step.name for step in job.steps if "build" in step.name.lower() or "push" in step.name.lower())
    return any(map(conventions().images.builders.search, names))


def rocm_of_built_image(job: Job) -> str | None:
    """Return the ROCm version of the first image that the job built, if any."""
    return rocm_of_built_images([job]).get(job.id)


def rocm_of_built_images(jobs: Iterable[Job]) -> dict[int, str | None]:
    """Return, by job id, the ROCm version of the first image that each job built.

    A build machine has no ROCm of its own, and it is the image's that can break the build.
    """
    builders = Job.objects.filter(pk__in=[job.id for job in jobs if not job.shard], images__rocm__isnull=False)
    return dict(builders.order_by("-images__id").values_list("id", "images__rocm"))
