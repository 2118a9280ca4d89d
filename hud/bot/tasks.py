"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.bot.services import commands, incident_issues, issues, polling, publishing, reruns
from hud.core.models.work import WorkKind

HANDLERS = {
    WorkKind.COMMENT: publishing.publish_pull_report,
    WorkKind.COMMAND: commands.answer_command,
    WorkKind.BOT_POLL: polling.poll_for_bot,
    WorkKind.FIND_RERUNS: reruns.find_infra_failures,
    WorkKind.RERUN: reruns.rerun_jobs,
    WorkKind.FIND_ISSUES: issues.review_flaky_tests,
    WorkKind.FLAKY_ISSUE: issues.write_issues,
    WorkKind.REVIEW_INCIDENTS: incident_issues.review_incidents,
    WorkKind.INCIDENT_ISSUE: incident_issues.write_incident_issues,
}
