"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.triage.queries.test_states import FLAKY_TESTS
from hud.triage.queries.trunk_health import RED_LANES_OUTSIDE
from hud.triage.services import (
    cached_lists,
    fleet,
    incident_groups,
    rollups,
    rounds,
    verdict_groups,
    waiver_issues,
    waivers,
)
from hud.triage.services.backtest import refreshing

HANDLERS = {
    WorkKind.ISSUES: waiver_issues.read_issues,
    WorkKind.TRIAGE: rounds.triage_repository,
    WorkKind.AWAITED_VERDICTS: verdict_groups.judge_commit,
    WorkKind.HOSTS: fleet.review_week,
    WorkKind.VERDICTS: verdict_groups.judge_group,
    WorkKind.FILE_DAYS: rollups.refresh_file_day,
    WorkKind.INCIDENTS: incident_groups.update_incident_group,
    WorkKind.PLAN_INCIDENTS: incident_groups.plan_incidents,
    WorkKind.KEPT_LISTS: cached_lists.update_cached_lists,
    WorkKind.BACKTEST: refreshing.refresh_backtest,
}
CACHED_FIGURES = [FLAKY_TESTS, RED_LANES_OUTSIDE]
ON_WAKE = [waivers.expire_all_waivers]
