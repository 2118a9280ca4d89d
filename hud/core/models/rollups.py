"""What has changed under a rollup since it was computed."""

from django.db import models

from hud.core.models.repositories import Repository


class StaleInput(models.Model):
    """A job, run or report that the work item of this kind and key must read again.

    Rows are only added and deleted, so writers never conflict.
    """

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    kind = models.TextField()
    key = models.TextField()
    input_id = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["repository", "kind", "key"], name="stale_inputs")]
