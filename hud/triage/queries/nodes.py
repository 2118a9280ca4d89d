"""The nodes that jobs ran on. A fork can print any name that it likes, so its jobs name none."""

from collections.abc import Iterable

from hud.ci.models import Job, JobQuerySet

MAX_JOBS = 500


def nodes_of_jobs(jobs: JobQuerySet) -> dict[int, str]:
    """Return the node of each of these jobs that names one, by job id."""
    return {key: str(node) for key, node in jobs.exclude(node=None).not_from_fork().values_list("id", "node")}


def latest_node(job_ids: Iterable[int]) -> str | None:
    """Return the node of the newest of these jobs, given oldest first, that names one."""
    jobs = Job.objects.filter(id__in=list(job_ids)[-MAX_JOBS:]).exclude(node=None).not_from_fork()
    return jobs.order_by("-created_at").values_list("node", flat=True).first()
