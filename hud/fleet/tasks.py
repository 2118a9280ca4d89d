"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.fleet import services

HANDLERS = {WorkKind.POOL_DAYS: services.refresh_pool_day}
