"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.usage.services import rollups

HANDLERS = {WorkKind.GPU_TIME: rollups.refresh_gpu_time}
