"""Updates the lanes' rollups, apart from triage so that no verdict waits for them."""

from collections.abc import Collection

from hud.ci.models import Job
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.lanes.models import StaleRun
from hud.lanes.services.changes import update_lane_changes
from hud.lanes.services.rollups import rollup_runs
from hud.lanes.services.samples import update_samples

RUNS_PER_BATCH = 200


def mark_runs_stale(repository: Repository, job_ids: Collection[int]) -> None:
    """Mark the runs of these jobs as needing a new rollup, and queue the work."""
    runs: set[int] = set()
    for batch in batches(job_ids):
        runs.update(Job.objects.filter(id__in=batch).values_list("run_id", flat=True))
    if runs:
        StaleRun.objects.bulk_create((StaleRun(repository=repository, run_id=run) for run in runs), batch_size=1000)
        _enqueue_update(repository)


def update_lanes(work: Work) -> None:
    """Update the rollups, samples and lane changes of one batch of stale runs, and queue the next batch.

    A repository has one work item for this, so only one worker at a time does it.
    """
    repository = work.repository
    stale = StaleRun.objects.filter(repository=repository)
    batch = dict(stale.order_by("-run_id").values_list("id", "run_id")[:RUNS_PER_BATCH])
    rollups = rollup_runs(repository, set(batch.values()))
    update_samples(repository, rollups)
    for lane_id, lane_runs in group_by(rollups, lambda rollup: rollup.lane_id).items():
        update_lane_changes(repository, lane_id, min(rollup.created_at for rollup in lane_runs))
    stale.filter(id__in=batch).delete()
    if stale.exists():
        _enqueue_update(repository)


def _enqueue_update(repository: Repository) -> None:
    queue.requeue([queue.new_work(repository, WorkKind.LANES, "runs", Priority.REVIEW, needs_github=False)])
