"""Where GPU time went, and what usage logs say about failures. Triage keeps these up to date."""

from django.db import models
from django.db.models.functions import Coalesce

from hud.ci.models.jobs import Job, Lane
from hud.ci.models.logs import UsageLog
from hud.core.models.repositories import Repository


class GpuSums(models.Model):
    """The columns that the GPU time rollups share.

    Times are GPU-seconds. The fields from `jobs` on are those of `hud.usage.analysis.gpu_time.GpuTime`.
    """

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    day = models.DateField()
    lane = models.ForeignKey(Lane, models.CASCADE, db_index=False, related_name="+")
    pool = models.TextField(null=True)
    gpu = models.TextField(null=True)
    branch = models.TextField()
    """Empty for a pull request."""

    jobs = models.IntegerField()
    useful = models.BigIntegerField()
    setup = models.BigIntegerField()
    flaky_reruns = models.BigIntegerField()
    infra = models.BigIntegerField()
    cancelled = models.BigIntegerField()
    measured = models.BigIntegerField()
    busy = models.BigIntegerField()
    idle = models.BigIntegerField()
    unused = models.BigIntegerField()
    monitored_jobs = models.IntegerField()
    no_gpu_data_jobs = models.IntegerField()
    monitor_failed_jobs = models.IntegerField()
    jobs_with_unused_gpus = models.IntegerField()
    skipped_jobs = models.IntegerField()

    class Meta:
        abstract = True


class JobGpuTime(GpuSums):
    """The GPU time of one finished job."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="gpu_time")
    created_at = models.DateTimeField()
    gpus = models.IntegerField()
    unused_gpus = models.IntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["repository", "created_at"]),
            models.Index(fields=["repository", "created_at"], condition=models.Q(unused__gt=0), name="unused_gpus"),
        ]


class DayGpuTime(GpuSums):
    """The GPU time of the jobs created on one UTC day, for one lane, pool, GPU family and branch."""

    class Meta:
        constraints = [
            # Two nulls would count as different, so they stand as a text that no name can be.
            models.UniqueConstraint(
                "lane",
                "day",
                Coalesce("pool", models.Value("\n"), output_field=models.TextField()),
                Coalesce("gpu", models.Value("\n"), output_field=models.TextField()),
                "branch",
                name="one_day_gpu_time",
            )
        ]
        indexes = [models.Index(fields=["repository", "day"])]


class UsageEvidence(models.Model):
    """The clues that a job's usage log gives about its failures."""

    usage = models.OneToOneField(UsageLog, models.CASCADE, primary_key=True, related_name="evidence")
    clues = models.JSONField()
    """By the failure's test, or else its digest: a `hud.ci.analysis.clues.UsageClue`."""
