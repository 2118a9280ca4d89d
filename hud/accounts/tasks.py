"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.accounts.services import permissions
from hud.core.models.work import WorkKind

HANDLERS = {WorkKind.ACCESS: permissions.renew_access}
