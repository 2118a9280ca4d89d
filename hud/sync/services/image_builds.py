"""Recognizes the jobs that build Docker images."""

from hud.ci.models import Job
from hud.core.services.conventions import conventions


def may_build_image(job: Job) -> bool:
    """Decides whether the log of a passing job is worth a request."""
    return not job.shard and (is_named_a_builder(job) or (job.run.event == "schedule" and has_building_step(job)))


def is_named_a_builder(job: Job) -> bool:
    return any(conventions().images.builders.search(name) for name in (job.name, job.run.workflow))


def has_building_step(job: Job) -> bool:
    """Many jobs pull an image, or log in to a registry, only to run in it."""
    names = (step.name for step in job.steps if "build" in step.name.lower() or "push" in step.name.lower())
    return any(map(conventions().images.builders.search, names))


def rocm_of_built_image(job: Job) -> str | None:
    """A build machine has no ROCm of its own, and it is the image's that can break the build."""
    return None if job.shard else job.images.exclude(rocm=None).order_by("id").values_list("rocm", flat=True).first()
