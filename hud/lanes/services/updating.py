"""Brings the lanes' sums up to date, apart from triage so that no verdict waits for them."""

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
    runs: set[int] = set()
    for batch in batches(job_ids):
        runs.update(Job.objects.filter(id__in=batch).values_list("run_id", flat=True))
    if runs:
        StaleRun.objects.bulk_create((StaleRun(repository=repository, run_id=run) for run in runs), batch_size=1000)
        _request(repository)


def update_lanes(work: Work) -> None:
    """A repository has one row for this, and so only one worker at a time does it."""
    repository = work.repository
    stale = StaleRun.objects.filter(repository=repository)
    noted = dict(stale.order_by("-run_id").values_list("id", "run_id")[:RUNS_PER_BATCH])
    summaries = rollup_runs(repository, set(noted.values()))
    update_samples(repository, summaries)
    for lane_id, own in group_by(summaries, lambda summary: summary.lane_id).items():
        update_lane_changes(repository, lane_id, min(summary.created_at for summary in own))
    stale.filter(id__in=noted).delete()
    if stale.exists():
        _request(repository)


def _request(repository: Repository) -> None:
    queue.requeue([queue.new_work(repository, WorkKind.LANES, "runs", Priority.REVIEW, needs_github=False)])
