"""Updates the lanes' rollups, apart from triage so that no verdict waits for them."""

from collections.abc import Collection

from hud.ci.models import Job
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.queries.batching import batches
from hud.core.services.rollups import mark_inputs_stale, stale_inputs
from hud.lanes.services.changes import update_lane_changes
from hud.lanes.services.rollups import rollup_runs
from hud.lanes.services.samples import update_samples

RUNS_PER_BATCH = 200


def mark_runs_stale(repository: Repository, job_ids: Collection[int]) -> None:
    """Mark the runs of these jobs as needing a new rollup, and queue the work."""
    runs: set[int] = set()
    for batch in batches(job_ids):
        runs.update(Job.objects.filter(id__in=batch).values_list("run_id", flat=True))
    mark_inputs_stale(repository, WorkKind.LANES, {"runs": runs})


def update_lanes(work: Work) -> None:
    """Update the rollups, samples and lane changes of one batch of stale runs.

    A lane's changes span its days, so a repository has one key for all its runs.
    """
    repository = work.repository
    with stale_inputs(work, RUNS_PER_BATCH) as run_ids:
        rollups = rollup_runs(repository, run_ids)
        update_samples(repository, rollups)
        for lane_id, lane_runs in group_by(rollups, lambda rollup: rollup.lane_id).items():
            update_lane_changes(repository, lane_id, min(rollup.created_at for rollup in lane_runs))
