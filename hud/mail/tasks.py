"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.mail.queries.health import GREEN_TIME, JOB_TIMES
from hud.mail.services import alerts, reports, scheduling, sending, waiver_notices

HANDLERS = {
    WorkKind.REPORT: reports.build_report,
    WorkKind.EMAIL: sending.send_message,
    WorkKind.FIND_ALERTS: alerts.find_alerts,
    WorkKind.ALERT: sending.send_message,
}
CACHED_FIGURES = [GREEN_TIME, JOB_TIMES]
ON_WAKE = [scheduling.schedule_mail, waiver_notices.warn_of_expiring_waivers]
