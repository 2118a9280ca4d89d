"""What the workers do for this feature. `hud.site.tasks` says when."""

from hud.core.models.work import WorkKind
from hud.mail.services import alerts, reports, scheduling, sending

HANDLERS = {
    WorkKind.REPORT: reports.build,
    WorkKind.EMAIL: sending.send,
    WorkKind.FIND_ALERTS: alerts.find_alerts,
    WorkKind.ALERT: sending.send,
}
ON_WAKE = [scheduling.schedule_mail]
