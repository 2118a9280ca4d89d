"""Hosts that people took out of service. `hud.maintenance` changes them, and a host's incident follows."""

from datetime import datetime

from django.db import models

from hud.core.models.repositories import Repository


class Drain(models.Model):
    """One time that a host was drained, burned in and returned. A step's time is set once it has taken effect."""

    class State(models.TextChoices):
        """The last step that took effect."""

        REQUESTED = "requested", "drain requested"
        DRAINED = "drained", "drained"
        BURN_IN = "burn_in", "under burn-in"
        RETURNED = "returned", "returned"

    class Method(models.TextChoices):
        """How the host is kept from taking jobs."""

        LABELS = "labels", "runner labels"
        WEBHOOK = "webhook", "webhook"
        MANUAL = "manual", "by hand"

    repository = models.ForeignKey(Repository, models.CASCADE)
    host = models.TextField()
    node = models.TextField(null=True)
    gpu_uuids = models.JSONField(default=list)
    """Only of a machine behind pods, whose jobs are known by them."""
    pool = models.TextField(null=True)
    gpu_count = models.IntegerField(null=True)
    pool_share = models.FloatField(null=True)
    """Its share of the time that its pool's jobs ran, in the week before."""
    reason = models.TextField(default="")
    method = models.TextField(choices=Method)
    runner_labels = models.JSONField(default=dict)
    """By runner name, the labels to put back. They are stored before they are removed."""
    requested_at = models.DateTimeField()

    drained_at = models.DateTimeField(null=True)
    drained_by = models.TextField(default="")
    burn_in_at = models.DateTimeField(null=True)
    burn_in_by = models.TextField(default="")
    returned_at = models.DateTimeField(null=True)
    returned_by = models.TextField(default="")

    tests = models.JSONField(default=list)
    """Those that its burn-in must pass. With none, whole jobs must."""
    passes_needed = models.PositiveIntegerField(default=0)
    dispatch_problem = models.TextField(default="")
    """Why no more runs of its burn-in are dispatched."""

    class Meta:
        ordering = ["-requested_at", "-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["repository", "host"], condition=models.Q(returned_at=None), name="one_open_drain"
            )
        ]

    @property
    def state(self) -> State:
        """The last step that took effect."""
        if self.returned_at:
            return self.State.RETURNED
        if self.burn_in_at:
            return self.State.BURN_IN
        return self.State.DRAINED if self.drained_at else self.State.REQUESTED

    def hours_out(self, now: datetime) -> float:
        """Return for how long the host was, or has been, out of service."""
        return ((self.returned_at or now) - self.drained_at).total_seconds() / 3600 if self.drained_at else 0

    def gpu_hours_lost(self, now: datetime) -> float | None:
        """Return its GPUs times its hours out of service, or None if it has no known GPU."""
        return self.gpu_count * self.hours_out(now) if self.gpu_count else None
