"""Rollups that a worker keeps for lanes, so that their pages read neither steps nor packs."""

from django.db import models

from hud.ci.models.jobs import Lane, Run
from hud.core.models.repositories import Repository


class StaleRun(models.Model):
    """Always empty, since `StaleInput` took its place. The name was released, so it stays."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    run_id = models.BigIntegerField()


class LaneRun(models.Model):
    """One lane's finished jobs in one run. Counts and cost cover every attempt, the rest only the first."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    lane = models.ForeignKey(Lane, models.CASCADE, db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, db_index=False)
    created_at = models.DateTimeField()
    day = models.DateField()
    committed_at = models.DateTimeField()
    origin = models.TextField()
    branch = models.TextField()
    sha = models.CharField(max_length=64)
    pull = models.IntegerField(null=True)

    shards = models.IntegerField(null=True)
    pool = models.TextField(null=True)
    image = models.TextField(null=True)
    gpu = models.TextField(null=True)

    passed = models.IntegerField()
    failed = models.IntegerField()
    backwards = models.IntegerField()
    """Jobs that end before they start, and are in no other metric."""
    gpu_seconds = models.BigIntegerField(null=True)
    result_seconds = models.IntegerField(null=True)
    longest_seconds = models.IntegerField(null=True)
    """The longest job's duration. Null, like the next two, unless every shard ran its work to the end."""
    mean_seconds = models.IntegerField(null=True)
    tests = models.IntegerField(null=True)
    """The number of tests that ran. Also null if a shard has no report."""
    limit_seconds = models.IntegerField(null=True)
    """The time limit that a job ran into."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "lane"], name="one_lane_run")]
        indexes = [
            models.Index(fields=["repository", "-created_at"]),
            models.Index(fields=["lane", "-created_at"]),
            models.Index(fields=["repository"], condition=models.Q(limit_seconds__isnull=False), name="limited_runs"),
        ]


class LaneSample(models.Model):
    """The times of the files and slowest tests in one of a few whole runs a day."""

    summary = models.OneToOneField(LaneRun, models.CASCADE, primary_key=True, related_name="sample")
    lane = models.ForeignKey(Lane, models.CASCADE)
    wall_seconds = models.IntegerField()
    shards = models.JSONField()
    """Each as `[queue, duration, test phase, file ids, their seconds]`."""
    repeated_files = models.JSONField()
    """Those that every shard ran in full, each as `[file id, seconds]`. They are not in `shards`."""
    slowest_tests = models.JSONField()
    """Each as `[test id, seconds]`."""
    floor = models.FloatField()
    """No other test took longer. Zero if every test is listed."""


class LaneChange(models.Model):
    """A lasting change of shard count, pool or image."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    lane = models.ForeignKey(Lane, models.CASCADE)
    aspect = models.TextField()
    old = models.TextField()
    new = models.TextField()
    at = models.DateTimeField()
    """When the first run with the new value was created."""
    sha = models.CharField(max_length=64)
    run = models.ForeignKey(Run, models.CASCADE)
