"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.lanes.queries.job_times import JOB_TIMES_BY_LANE
from hud.lanes.queries.job_totals import JOB_TOTALS
from hud.lanes.queries.planner import BACKTESTS
from hud.lanes.services import updating

HANDLERS = {WorkKind.LANES: updating.update_lanes}
CACHED_FIGURES = [JOB_TOTALS, JOB_TIMES_BY_LANE, BACKTESTS]
