"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.lanes.services import updating

HANDLERS = {WorkKind.LANES: updating.update_lanes}
