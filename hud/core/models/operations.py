"""The state of the service itself: throttles' counts and heartbeats."""

from django.db import models

SCHEDULER = "beat"


class Attempts(models.Model):
    """How often someone has done something that is throttled. Who it was is stored only as a digest."""

    key = models.CharField(max_length=32, primary_key=True)
    count = models.IntegerField()
    ends_at = models.DateTimeField()


class Heartbeat(models.Model):
    """The time at which the scheduler, or a queue's workers, were last seen running."""

    part = models.TextField(primary_key=True)
    """SCHEDULER, or the name of a queue."""
    seen_at = models.DateTimeField()
    key_mark = models.TextField()
    """The fingerprint of its secret key, to check that every process has the same one."""
