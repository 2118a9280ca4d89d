"""The backtest's stored result, and what Dr. CI said."""

from django.db import models

from hud.ci.models.jobs import Job
from hud.core.models.repositories import Repository


class BacktestJob(models.Model):
    """The backtest of one failed job of a pull request."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="backtest")
    failures = models.JSONField(default=list)
    """Its `BacktestCase` for each test file or class with an outcome."""
    whole = models.JSONField(null=True)
    """Its `BacktestCase` as a whole, if it has an outcome."""
    made_at = models.DateTimeField()


class DrCiVerdict(models.Model):
    """The first class that Dr. CI was seen to give a job. Its comment is edited in place, and soon drops the job."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    pull = models.IntegerField()
    job_id = models.BigIntegerField()
    """No foreign key, since the comment can be read before the job."""
    verdict = models.TextField()
    said_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "job_id", "pull"], name="one_dr_ci_verdict")]
