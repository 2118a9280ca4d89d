"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.parity.services import comparisons, linked_issues

HANDLERS = {
    WorkKind.PARITY: comparisons.refresh_comparisons,
    WorkKind.LINKED_ISSUES: linked_issues.check_linked_issues,
}
HOURLY = [linked_issues.request_due_checks]
