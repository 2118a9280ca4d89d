"""What running the service needs to remember."""

from django.db import models

SCHEDULER = "beat"


class Attempts(models.Model):
    """How often someone has done something that is rate-limited. Who it was is kept only as a digest."""

    key = models.CharField(max_length=32, primary_key=True)
    count = models.IntegerField()
    ends_at = models.DateTimeField()


class Heartbeat(models.Model):
    """When a part of the service, like the scheduler or a queue's workers, was last seen running."""

    part = models.TextField(primary_key=True)
    """SCHEDULER, or the name of a queue."""
    seen_at = models.DateTimeField()
    key_mark = models.TextField()
    """Tells whether it ran with the same secret key."""
