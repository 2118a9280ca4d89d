"""The record of every email and alert."""

from django.db import models

from hud.core.models.repositories import Repository
from hud.mail.models.alerts import Alert, AlertChannel
from hud.mail.models.mail import Subscription, WeeklyReport


class Message(models.Model):
    """One message to one address. It outlives its subscription, so that subscribing again repeats no week."""

    class Kind(models.TextChoices):
        REPORT = "report"
        TEST = "test"
        ON_REQUEST = "on_request"
        """A report that an administrator or `hud report` sent, with no subscription."""
        CONFIRMATION = "confirmation"
        ALERT = "alert"

    class State(models.TextChoices):
        WAITING = "waiting", "Waiting"
        SENDING = "sending", "Being sent"
        SENT = "sent", "Sent"
        SAVED = "saved", "Saved as a file"
        REFUSED = "refused", "Refused"
        UNCONFIRMED = "unconfirmed", "May not have arrived"
        FAILED = "failed", "Given up"
        WITHHELD = "withheld", "Withheld"

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False, related_name="+")
    key = models.CharField(max_length=32)
    """Equal for messages of which only one may be sent."""
    kind = models.TextField()
    address = models.TextField()
    subscription = models.ForeignKey(Subscription, models.SET_NULL, null=True, related_name="messages")
    report = models.ForeignKey(WeeklyReport, models.CASCADE, null=True, related_name="messages")
    channel = models.ForeignKey(AlertChannel, models.SET_NULL, null=True, related_name="messages")
    alert = models.ForeignKey(Alert, models.SET_NULL, null=True, related_name="messages")
    words = models.JSONField(default=dict)
    """An alert's `headline`, `title`, `detail` and `path`."""

    state = models.TextField(choices=State, default=State.WAITING)
    tries = models.IntegerField(default=0)
    detail = models.TextField(default="")
    """Why it was not sent, or the file that it was saved as."""
    created_at = models.DateTimeField()
    changed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "key"], name="one_message")]
        indexes = [models.Index(fields=["repository", "-created_at"])]

    @property
    def went_wrong(self) -> bool:
        return self.state in WENT_WRONG


WENT_WRONG = (Message.State.REFUSED, Message.State.UNCONFIRMED, Message.State.FAILED, Message.State.WITHHELD)
