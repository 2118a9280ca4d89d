"""Webhook deliveries that wait to be processed."""

from django.db import models

from hud.core.models.repositories import Repository


class Delivery(models.Model):
    """A webhook that was accepted. The row is deleted once it is processed."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    subject = models.TextField()
    """What it is about, like `run 42`. The deliveries about one subject are one work item."""
    event = models.TextField()
    packed_payload = models.BinaryField()
    received_at = models.DateTimeField()
    queued = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["repository", "subject"]),
            models.Index(fields=["id"], condition=models.Q(queued=False), name="new_deliveries"),
        ]
