"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.sync.services import (
    artifact_reading,
    artifacts,
    commits,
    downloads,
    job_lists,
    logs,
    polling,
    pulls,
    reanalysis,
    runs,
)
from hud.sync.services.webhooks import processing

HANDLERS = {
    WorkKind.WEBHOOKS: processing.process_deliveries,
    WorkKind.POLL: polling.poll_repository,
    WorkKind.RUNS: runs.list_runs,
    WorkKind.JOBS: job_lists.list_jobs,
    WorkKind.COMMITS: commits.list_commits,
    WorkKind.COMMIT_FILES: commits.read_commit_files,
    WorkKind.PULLS: pulls.list_pulls,
    WorkKind.PULL: pulls.read_pull,
    WorkKind.FIND_PULL: pulls.find_pull,
    WorkKind.LOG: logs.read_log,
    WorkKind.ARTIFACTS: artifacts.list_artifacts,
    WorkKind.ARTIFACT: artifact_reading.read_artifact,
    WorkKind.REVIEW_LANE: reanalysis.review_lane,
    WorkKind.REEXPLAIN: reanalysis.reexplain,
}
ON_WAKE = [polling.schedule_polls]
HOURLY = [processing.delete_old_deliveries, downloads.remove_abandoned_downloads]
