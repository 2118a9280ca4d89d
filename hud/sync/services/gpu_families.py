"""Corrects the GPU families of stored jobs, after the conventions have changed."""

from collections import defaultdict

from hud.ci.models import Job
from hud.ci.queries.results import pruned_until
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.conventions import conventions
from ingest.parsers.job_names import parse_job_name
from ingest.parsers.runners import place_job


def correct_gpu_families(repository: Repository) -> None:
    """Give each job whose results are still kept the GPU family that today's conventions give it."""
    jobs = Job.objects.filter(repository=repository, created_at__gt=pruned_until(repository))
    families: dict[tuple[str, str, str | None], str | None] = {}
    job_ids_by_family = defaultdict(list)
    rows = jobs.values_list("id", "name", "run__workflow", "pool", "gfx", "gpu")
    for job_id, name, workflow, pool, gfx, stored in rows.iterator():
        if (name, workflow, pool) not in families:
            families[name, workflow, pool] = _family_by_names(name, workflow, pool)
        # External jobs have negative ids, and their uploader may have stated the family.
        family = (stored if job_id < 0 else None) or families[name, workflow, pool]
        if gfx:
            family = conventions().family_of_gfx(gfx, family) or family
        if family != stored:
            job_ids_by_family[family].append(job_id)
    for family, job_ids in job_ids_by_family.items():
        for batch in batches(job_ids):
            Job.objects.filter(id__in=batch).update(gpu=family)


def _family_by_names(name: str, workflow: str, pool: str | None) -> str | None:
    """Return the family that a job's pool, name and workflow imply."""
    placement = place_job(
        parse_job_name(name, conventions()),
        workflow=workflow,
        labels=[pool] if pool else [],
        runner_name=None,
        runner_group=None,
        conventions=conventions(),
    )
    return placement.gpu
