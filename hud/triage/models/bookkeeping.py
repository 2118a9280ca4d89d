"""Triage's own bookkeeping: what has changed, and what it saw last time."""

from typing import Any

from django.db import models

from hud.ci.models.jobs import Job
from hud.core.models.repositories import Repository


class Change(models.Model):
    """Something that is waiting for triage. Rows are only added and deleted, so writers never conflict."""

    class Kind(models.TextChoices):
        JOB = "job"
        VERDICT = "verdict"
        """A job to judge again, although its facts are the same."""
        REBUILD = "rebuild"
        """A job that is judged again along with all others, so the verdicts that depend on it need not be found."""
        TRUNK = "trunk"
        PROBLEM = "problem"
        EVERYTHING = "everything"
        BLAME = "blame"
        """A job with a failure that is now blamed on another machine, or on none."""
        JOB_VERDICT = "job_verdict"
        """A job whose verdict must follow the new verdicts of its failures."""
        RESOLUTION = "resolution"
        """A job that may resolve or reopen incidents."""
        LEFT_OVER = "left_over"
        """An incident that its problem's failures no longer form, to withdraw once their other problems are done."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    kind = models.TextField(choices=Kind)
    key = models.TextField()
    at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["repository", "kind"])]


class Footprint(models.Model):
    """The failures that a job had when it was last judged. Other verdicts may rest on one that is gone since."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="+")
    failures = models.JSONField()
    """Each as `[test, digest, kind]`."""


class Bookmark(models.Model):
    """A named cursor: `place` says how far something has been read."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    name = models.TextField()
    place = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "name"], name="one_bookmark")]

    @classmethod
    def read(cls, repository: Repository, name: str) -> Any:
        """Return a cursor's value, or None if it has none."""
        return cls.objects.filter(repository=repository, name=name).values_list("place", flat=True).first()

    @classmethod
    def write(cls, repository: Repository, name: str, value: object) -> None:
        """Store a cursor's value."""
        cls.objects.update_or_create(repository=repository, name=name, defaults={"place": value})
