"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.ci.services.shared_texts import delete_unused_shared_texts
from hud.core.models.work import WorkKind
from hud.ops.services import pruning

HANDLERS = {WorkKind.PRUNE: pruning.prune}
HOURLY = [pruning.delete_expired_sessions_and_attempts, pruning.request_pruning, delete_unused_shared_texts]
