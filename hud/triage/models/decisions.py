"""What people decided. None of it is touched when verdicts are recomputed."""

from django.db import models

from hud.ci.models.jobs import Job
from hud.core.models.repositories import Repository
from hud.triage.models.incidents import Incident


class Overrule(models.Model):
    """A person's verdict on a whole job, or with a `digest` on one of its failures."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    job = models.ForeignKey(Job, models.CASCADE, related_name="overrules")
    test = models.TextField(null=True)
    digest = models.CharField(max_length=16, default="")
    verdict = models.TextField()
    reason = models.TextField()
    our_verdict = models.TextField()
    our_reason = models.TextField()
    actor = models.TextField()
    created_at = models.DateTimeField()


class Waiver(models.Model):
    """Covers the jobs that `job_name` names, or one test. A GitHub issue can give several."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    issue = models.IntegerField(null=True)
    """Null for a local waiver."""
    disables = models.BooleanField(default=False)
    """It comes from a `DISABLED` issue, not an `UNSTABLE` one."""
    job_name = models.TextField(default="")
    """`workflow / job (config)`, or its leading parts."""
    test = models.TextField(default="")
    """A test id. An issue gives no file: `TestNN::test_x`."""
    platforms = models.JSONField(default=list)
    """PyTorch's platform names, or GPU families. Empty means all."""
    reason = models.TextField()
    """For an issue, its title."""
    owner = models.TextField()
    opened_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)
    """When its issue was closed, or it was ended, or it expired."""

    class Meta:
        indexes = [models.Index(fields=["repository", "issue"]), models.Index(fields=["repository", "closed_at"])]


class Activity(models.Model):
    """Who did what. A note is an activity too."""

    class Action(models.TextChoices):
        NOTE = "note"
        DELETE_NOTE = "delete_note"
        ASSIGN = "assign"
        LINK = "link"
        MERGE = "merge"
        UNMERGE = "unmerge"
        OVERRULE = "overrule"
        RESTORE = "restore"
        WAIVE = "waive"
        END_WAIVER = "end_waiver"

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    incident = models.ForeignKey(Incident, models.CASCADE, null=True, related_name="activity")
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="activity")
    actor = models.TextField()
    action = models.TextField(choices=Action)
    text = models.TextField()
    """The note; or what was done, worded to follow the actor's name: "assigned it to kim"."""
    at = models.DateTimeField()
    edited_at = models.DateTimeField(null=True)
    edited_by = models.TextField(default="")

    class Meta:
        ordering = ["at", "id"]
        indexes = [models.Index(fields=["repository", "-at"])]
