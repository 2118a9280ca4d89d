"""The function that does each kind of work."""

from collections.abc import Callable

from hud.accounts.services import permissions
from hud.bot.services import commands, publishing, reruns
from hud.bot.services import issues as flaky_issues
from hud.bot.services import polling as bot_polling
from hud.core.models import Work
from hud.core.models.work import WorkKind
from hud.integrations.jenkins.services import builds
from hud.integrations.jenkins.services import polling as jenkins_polling
from hud.lanes.services import updating
from hud.mail.services import alerts, reports, sending
from hud.ops.services import pruning
from hud.releases.services import backports, branches, comments, mentions
from hud.sync.services import artifact_reading, artifacts, commits, job_lists, logs, polling, pulls, reanalysis, runs
from hud.sync.services.webhooks import processing
from hud.triage.services import cached_lists, rounds, waiver_issues

HANDLERS: dict[str, Callable[[Work], None]] = {
    # Syncing
    WorkKind.WEBHOOKS: processing.process_deliveries,
    WorkKind.POLL: polling.poll,
    WorkKind.RUNS: runs.list_runs,
    WorkKind.JOBS: job_lists.list_jobs,
    WorkKind.COMMITS: commits.list_commits,
    WorkKind.COMMIT_FILES: commits.read_commit_files,
    WorkKind.PULLS: pulls.list_pulls,
    WorkKind.PULL: pulls.read_pull,
    WorkKind.FIND_PULL: pulls.find_pull,
    WorkKind.JENKINS: jenkins_polling.list_builds,
    WorkKind.JENKINS_BUILD: builds.read_build,
    # Evidence
    WorkKind.LOG: logs.read_log,
    WorkKind.ARTIFACTS: artifacts.list_artifacts,
    WorkKind.ARTIFACT: artifact_reading.read_artifact,
    WorkKind.REVIEW_LANE: reanalysis.review_lane,
    WorkKind.REEXPLAIN: reanalysis.reexplain,
    # Conclusions
    WorkKind.ISSUES: waiver_issues.read_issues,
    WorkKind.TRIAGE: rounds.triage,
    WorkKind.KEPT_LISTS: cached_lists.update_kept_lists,
    WorkKind.LANES: updating.update_lanes,
    # The bot
    WorkKind.COMMENT: publishing.publish,
    WorkKind.COMMAND: commands.answer,
    WorkKind.BOT_POLL: bot_polling.poll,
    WorkKind.FIND_RERUNS: reruns.find_infra_failures,
    WorkKind.RERUN: reruns.rerun,
    WorkKind.FIND_ISSUES: flaky_issues.review_flaky_tests,
    WorkKind.FLAKY_ISSUE: flaky_issues.write_issues,
    # Releases
    WorkKind.COMMENTS: comments.read_comments,
    WorkKind.MENTIONED: mentions.read_mentioned,
    WorkKind.BACKPORTS: backports.find_backports,
    WorkKind.BRANCHES: branches.compare_branches,
    # Mail
    WorkKind.REPORT: reports.build,
    WorkKind.EMAIL: sending.send,
    WorkKind.FIND_ALERTS: alerts.find_alerts,
    WorkKind.ALERT: sending.send,
    # Upkeep
    WorkKind.ACCESS: permissions.renew_access,
    WorkKind.PRUNE: pruning.prune,
}
