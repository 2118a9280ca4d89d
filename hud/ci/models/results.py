"""Test results. Every result is in a pack; failures and flakes are rows as well."""

from django.db import models

from hud.ci.models.jobs import Job, Run
from hud.ci.models.shared_texts import PartlySharedTextField, SharedText
from hud.core.models.repositories import Repository


class TestFile(models.Model):
    """A file of tests."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    path = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "path"], name="one_test_file")]


class Test(models.Model):
    """One test's name, stored once so that results can refer to it by id."""

    file = models.ForeignKey(TestFile, models.CASCADE)
    name = models.TextField()
    """The test id after its file."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "file"], name="one_test_name")]


class TestList(models.Model):
    """The tests that one file ran, in name order. Every job that ran the same ones shares it."""

    file = models.ForeignKey(TestFile, models.CASCADE, db_index=False)
    digest = models.CharField(max_length=32)
    packed_ids = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "digest"], name="one_test_list")]


class SkipReason(models.Model):
    """Why tests are skipped, stored once so that packs can refer to it by id."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    digest = models.CharField(max_length=32)
    text = models.TextField()
    last_seen = models.DateField()
    """The day of the newest job that gave it. It is pruned with that day's packs."""
    last_run_id = models.BigIntegerField()
    """A run that gave it on that day."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "digest"], name="one_skip_reason")]


class Report(models.Model):
    """All the results of one job, or those of a run's attempt that name no job."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="reports")
    attempt = models.IntegerField()
    job = models.OneToOneField(Job, models.CASCADE, null=True, related_name="report")
    passed = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)
    flaky = models.IntegerField(default=0)
    skipped = models.IntegerField(default=0)
    has_skip_reasons = models.BooleanField(default=False)
    """False for the reports of version 0.1.0, which did not store them."""
    damaged = models.BooleanField(default=False)
    """A file was cut off or malformed, so tests that ran may be missing."""
    happened_at = models.DateTimeField(null=True)
    """When its job was created, if it has one."""

    class Meta:
        indexes = [models.Index(fields=["happened_at"], name="report_times")]
        constraints = [
            models.UniqueConstraint(fields=["run", "attempt"], condition=models.Q(job=None), name="one_run_report")
        ]

    @property
    def counts(self) -> dict[str, int]:
        """The number of tests by outcome."""
        return {"passed": self.passed, "failed": self.failed, "flaky": self.flaky, "skipped": self.skipped}


class Pack(models.Model):
    """One file's results in one report, in the order of its list. See `packing`."""

    report = models.ForeignKey(Report, models.CASCADE, related_name="packs")
    file = models.ForeignKey(TestFile, models.CASCADE, db_index=False)
    test_list = models.ForeignKey(TestList, models.CASCADE, db_index=False)
    packed_results = models.BinaryField()
    packed_reasons = models.BinaryField(null=True)
    ran_digest = models.BigIntegerField()
    """Equal for packs of one list that ran the same tests, however those ended."""
    seconds = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "report"], name="one_pack")]


class ReportedError(models.Model):
    """What a failed or flaky test raised, as its report has it."""

    report = models.ForeignKey(Report, models.CASCADE, related_name="errors")
    test = models.TextField()
    outcome = models.SmallIntegerField()
    message = models.TextField()
    details = PartlySharedTextField()
    shared_text = models.ForeignKey(SharedText, models.DO_NOTHING, null=True, related_name="+")
    failed_tries = models.IntegerField()
