"""How a repository's hosts are drained. The drains themselves are `hud.triage.models.Drain`."""

from django.db import models

from hud.core.models.repositories import Repository


class DrainSettings(models.Model):
    """What draining may change outside. A repository without a row has the defaults, which only record it."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="+")
    removes_labels = models.BooleanField(default=False)
    dispatches_burn_in = models.BooleanField(default=False)
    encrypted_webhook_url = models.TextField(default="")
    drains_per_day = models.PositiveIntegerField(default=3)
