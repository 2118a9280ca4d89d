"""Where a run that is not from GitHub Actions came from."""

from django.db import models

from hud.ci.models.jobs import Run
from hud.core.models.repositories import Repository


class RunSource(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="source")
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    digest = models.CharField(max_length=32)
    """Of the key by which its own CI knows it."""
    links = models.JSONField(default=list)
    """Pairs of a label and an address, to show and never to fetch."""
    secondhand = models.BooleanField(default=False)
    """Only a bot's comment has told of it."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "digest"], name="one_run_source")]
