"""Splits stored jobs into phases again, after the step patterns have changed."""

from hud.ci.analysis.phases import phase_columns
from hud.ci.models import Job
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.conventions import conventions

COLUMNS = ("setup_seconds", "pull_seconds", "test_seconds")
JOBS_PER_WRITE = 500


def split_jobs_again(repository: Repository) -> None:
    finished = Job.objects.filter(repository=repository, duration_seconds__isnull=False)
    for batch in batches(finished.values_list("id", flat=True), JOBS_PER_WRITE):
        changed = []
        for job in Job.objects.filter(id__in=batch).only("step_rows", "duration_seconds", *COLUMNS):
            columns = phase_columns(job.steps, job.duration_seconds, conventions())
            if any(getattr(job, name) != seconds for name, seconds in columns.items()):
                changed.append(Job(id=job.id, **columns))
        Job.objects.bulk_update(changed, COLUMNS)
