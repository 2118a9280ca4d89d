"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.owners import services

HANDLERS = {WorkKind.OWNERS: services.read_owners}
