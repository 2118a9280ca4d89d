"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.ops.services import pruning

HANDLERS = {WorkKind.PRUNE: pruning.prune}
HOURLY = [pruning.delete_expired_sessions_and_attempts, pruning.request_pruning]
