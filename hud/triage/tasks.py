"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.triage.services import cached_lists, rounds, waiver_issues

HANDLERS = {
    WorkKind.ISSUES: waiver_issues.read_issues,
    WorkKind.TRIAGE: rounds.triage_repository,
    WorkKind.KEPT_LISTS: cached_lists.update_cached_lists,
}
