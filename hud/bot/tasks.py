"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.bot.services import commands, issues, polling, publishing, reruns
from hud.core.models.work import WorkKind

HANDLERS = {
    WorkKind.COMMENT: publishing.publish,
    WorkKind.COMMAND: commands.answer,
    WorkKind.BOT_POLL: polling.poll,
    WorkKind.FIND_RERUNS: reruns.find_infra_failures,
    WorkKind.RERUN: reruns.rerun,
    WorkKind.FIND_ISSUES: issues.review_flaky_tests,
    WorkKind.FLAKY_ISSUE: issues.write_issues,
}
