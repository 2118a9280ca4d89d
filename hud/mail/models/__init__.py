from hud.mail.models.alerts import Alert, AlertChannel
from hud.mail.models.mail import Subscription, WeeklyReport
from hud.mail.models.messages import Message

__all__ = ["Alert", "AlertChannel", "Message", "Subscription", "WeeklyReport"]
