"""Stored verdicts. A failed job without one counts as `unknown`."""

from django.db import models

from hud.ci.models.jobs import Job
from hud.ci.models.logs import Failure
from hud.core.models.repositories import Repository
from hud.triage.models.incidents import Incident


class Conclusion(models.Model):
    """The fields that the verdicts on jobs and on failures share."""

    verdict = models.TextField()
    reason = models.TextField()
    evidence = models.JSONField(default=dict)
    """Any of `jobs` (ids), `commits` (SHAs), `issues` (numbers), `waiver` (a local one's id) and `fixed_in` (a SHA)."""
    overruled = models.BooleanField(default=False)
    """The verdict and reason are a person's. The `Overrule` keeps what the rules had said."""
    rules_version = models.IntegerField(default=0)

    class Meta:
        abstract = True


class JobVerdict(Conclusion):
    """The verdict on a failed job, which reads it as `job.judgement`."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="judgement")
    tests_not_run = models.IntegerField(null=True)
    """When an excused failure stopped the shard early, and an earlier run shows how many tests it has."""


class FailureVerdict(Conclusion):
    """The verdict on one failure, which reads it as `failure.judgement`. Tests that passed on a retry have one too."""

    failure = models.OneToOneField(Failure, models.CASCADE, primary_key=True, related_name="judgement")
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    cause = models.TextField(default="")
    """A `hud.triage.analysis.verdict_types.Cause`. Neither a waiver nor an overrule changes it."""
    machine = models.TextField(default="")
    """The host or pool that it is blamed on."""
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="verdicts")

    # Where a trunk failure's streak begins and ends; for a pull request, a trunk job that failed the same way.
    good_job = models.BigIntegerField(null=True)
    fixed_job = models.BigIntegerField(null=True)
    fixed_at = models.DateTimeField(null=True)
    like_job = models.BigIntegerField(null=True)

    problem = models.TextField(default="")
    """Only failures with the same one can share an incident."""
    problem_at = models.DateTimeField(null=True)

    # What it rests on, so that new evidence finds the verdicts that it may change.
    reads_from = models.DateTimeField(null=True)
    reads_until = models.DateTimeField(null=True)
    reads_file = models.TextField(null=True)
    """The test file whose results on trunk it read."""
    reads_lanes = models.JSONField(null=True)
    """The lanes in which it took a passing job for a pass: each an id, or `[id, *shards]` if only those count."""
    reads_other_tests = models.BooleanField(default=True)
    """Whether it read where else its error appeared."""
    reads_sparse_trunk = models.BooleanField(default=False)
    """Whether it read the longer period, since trunk had tested few commits."""

    checksum = models.BigIntegerField(null=True)
    """A hash of the job, the error and what the rules concluded, to compare many verdicts by. Null if not known."""

    class Meta:
        indexes = [
            models.Index(fields=["repository", "problem", "problem_at"]),
            models.Index(fields=["repository", "reads_file", "reads_until"]),
            models.Index(
                fields=["repository", "reads_until"], condition=models.Q(reads_lanes__isnull=False), name="lane_readers"
            ),
            models.Index(
                fields=["repository", "reads_until"], condition=models.Q(reads_other_tests=True), name="error_readers"
            ),
            models.Index(
                fields=["repository", "reads_until"], condition=models.Q(reads_sparse_trunk=True), name="sparse_readers"
            ),
            models.Index(fields=["good_job"], condition=models.Q(good_job__isnull=False), name="verdicts_after_pass"),
        ]


class Excuse(models.Model):
    """The first excuse that the rules gave to a failure on a pull request, for the track record.

    One given within a day of the job stays when the verdict is revised. One given in a backfill does not, since
    nobody could have merged on it.
    """

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    job = models.ForeignKey(Job, models.CASCADE, related_name="excuses")
    pull = models.IntegerField()
    test = models.TextField(null=True)
    digest = models.CharField(max_length=16)
    verdict = models.TextField()
    reason = models.TextField()
    given_at = models.DateTimeField()
    live = models.BooleanField()

    class Meta:
        indexes = [models.Index(fields=["repository", "pull"])]
