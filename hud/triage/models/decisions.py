"""What people decided. None of it is touched when verdicts are recomputed."""

from datetime import datetime

from django.db import models
from django.utils import timezone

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
    signatures = models.JSONField(default=list)
    """The errors of the test that it covers. Empty means any."""
    reason = models.TextField()
    """For an issue, its title."""
    owner = models.TextField()
    opened_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)
    """When its issue was closed, or it was ended, or it expired."""
    end_reason = models.TextField(default="")
    """Why a local waiver ended before it expired."""
    warned = models.BooleanField(default=False)
    """The warning that it will expire has been dealt with."""

    class Meta:
        indexes = [models.Index(fields=["repository", "issue"]), models.Index(fields=["repository", "closed_at"])]

    @property
    def ended_at(self) -> datetime | None:
        """When it ended, also if it has expired and no worker has closed it yet."""
        expired = self.expires_at and self.expires_at <= timezone.now()
        return self.closed_at or (self.expires_at if expired else None)

    @property
    def why_ended(self) -> str:
        """Why it ended, or "" if it is open."""
        if not self.ended_at or self.end_reason:
            return self.end_reason
        if self.issue:
            return "Its issue was closed."
        return "It expired." if self.ended_at == self.expires_at else "It was ended."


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
        HOST = "host"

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
