"""Where alerts go, and what each channel has been told."""

from django.conf import settings
from django.db import models

from hud.core.models.repositories import Repository
from hud.triage.models.incidents import Incident


class Topic(models.TextChoices):
    """The first three are kinds of incident."""

    REGRESSION = "regression", "Trunk regression"
    HOST = "host", "Suspect host"
    OUTAGE = "infra", "Outage"
    QUEUE = "queue", "Queue growth"
    STALLED = "stalled", "Syncing stalled"


class AlertChannel(models.Model):
    """An email address, or a webhook."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    address = models.TextField()
    """Of a webhook, only the host."""
    sealed_url = models.TextField(default="")
    topics = models.JSONField()
    gpu = models.TextField(default="")

    news_from = models.DateTimeField()
    """A job that ended before this is history, and opens no alert."""
    coverage = models.CharField(max_length=32)
    """A digest of what the repository reads. It changes when a backfill begins."""
    looked_at = models.DateTimeField(null=True)
    awake_since = models.DateTimeField()
    """The scheduler has run without a break since then."""

    @property
    def topic_labels(self) -> list[str]:
        return [topic.label for topic in Topic if topic in self.topics]


class Alert(models.Model):
    """One trouble, as one channel knows it."""

    channel = models.ForeignKey(AlertChannel, models.CASCADE, related_name="alerts")
    topic = models.TextField()
    key = models.TextField()
    incident = models.ForeignKey(Incident, models.CASCADE, null=True, related_name="+")
    title = models.TextField()
    path = models.TextField()
    silent = models.BooleanField()
    """It was history when it was found, so neither its start nor its end is announced."""
    opened_at = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["channel", "key"], condition=models.Q(resolved_at=None), name="one_open_alert"
            )
        ]
