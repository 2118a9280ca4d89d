"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.fleet import services
from hud.fleet.queries.comparisons import RECENT_RUNS, WEEKLY_COVERAGE
from hud.fleet.queries.history import POOL_ACTIVITY
from hud.fleet.queries.host_activity import HOST_ACTIVITY
from hud.fleet.queries.pools import ALL_POOLS

HANDLERS = {WorkKind.POOL_DAYS: services.refresh_pool_day}
# A figure may read those before it.
CACHED_FIGURES = [RECENT_RUNS, WEEKLY_COVERAGE, ALL_POOLS, POOL_ACTIVITY, HOST_ACTIVITY]
