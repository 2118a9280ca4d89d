"""Daily rollups of each pool, so that the fleet's pages read few jobs however long their window."""

from django.db import models

from hud.core.models.repositories import Repository


class PoolDay(models.Model):
    """The rollup of one pool's jobs created on one UTC day.

    The last four fields are those of `hud.fleet.analysis.pool_days.PoolRollup`.
    """

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    day = models.DateField()
    pool = models.TextField()
    parts = models.JSONField()
    hosts = models.JSONField()
    versions = models.JSONField()
    at_once = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "day", "pool"], name="one_pool_day")]
