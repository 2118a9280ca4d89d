"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.maintenance.services import burn_in_runs, steps

HANDLERS = {WorkKind.DRAIN: steps.carry_out_steps, WorkKind.BURN_IN: burn_in_runs.dispatch_next_run}
