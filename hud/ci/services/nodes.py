"""Stores the name of the node that a job ran on."""

import re

from hud.ci.models import Job
from hud.core.services.conventions import conventions

NODE_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,252}", re.ASCII)
CONTAINER_NAME = re.compile(r"[0-9a-f]{12}|localhost")


def store_node(job: Job, name: str | None) -> None:
    """Save the node that a job's log or usage log names, unless the job has one.

    A program that asks for its machine's name may get that of its pod or container, which nobody can cordon.
    """
    if not name or not NODE_NAME.fullmatch(name) or CONTAINER_NAME.fullmatch(name):
        return
    if name.lower() in ((job.host or "").lower(), (job.runner_name or "").lower()):
        return
    is_pod = name.endswith("-workflow") or conventions().runners.throwaway_names.search(name)
    if not is_pod and Job.objects.filter(pk=job.pk, node=None).update(node=name):
        job.node = name
