"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.bisection.services import automation, bisections, culprits, dispatching
from hud.core.models.work import WorkKind

HANDLERS = {
    WorkKind.DISPATCH: dispatching.follow_dispatch,
    WorkKind.BISECT: bisections.take_step,
    WorkKind.FIND_BISECTIONS: automation.plan_bisections,
    WorkKind.TELL_CULPRIT: culprits.tell_culprit,
}
