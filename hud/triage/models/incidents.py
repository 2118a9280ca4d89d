"""Problems, each across all the jobs that it hit."""

from django.db import models

from hud.ci.models.jobs import Job
from hud.core.models.repositories import Repository


class Incident(models.Model):
    """One problem across the jobs that it hit. It is never deleted, so its id and what people added are safe."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    problem = models.TextField()
    problem_from = models.DateTimeField()
    problem_until = models.DateTimeField()
    """Its failures' `problem_at` lie between these."""
    kind = models.TextField()
    title = models.TextField()
    reason = models.TextField()
    """One sentence with the counts."""
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True)
    resolution = models.TextField(default="")
    """Why it is resolved; or, while it is open, what may end it."""
    withdrawn = models.BooleanField(default=False)
    """Later evidence explained its failures otherwise. Lists leave it out."""
    superseded_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="superseded")
    """The incident that took over a withdrawn one's failures."""
    rules_version = models.IntegerField(default=0)

    signature = models.TextField(default="")
    tests = models.JSONField(default=list)
    test_file = models.TextField(null=True)
    """The file of a flaky test."""
    hosts = models.JSONField(default=list)
    pools = models.JSONField(default=list)
    gpus = models.JSONField(default=list)
    pulls = models.JSONField(default=list)
    job_count = models.IntegerField(default=0)
    failed_job_count = models.IntegerField(default=0)
    gpu_hours = models.FloatField(default=0)
    """Spent on the jobs that failed."""

    # Of a regression.
    branch = models.TextField(default="")
    last_good_sha = models.CharField(max_length=64, default="")
    first_bad_sha = models.CharField(max_length=64, default="")
    suspects = models.JSONField(default=list)
    """Likeliest first, each as `{"sha": ..., "why": ...}`."""
    midpoint_sha = models.CharField(max_length=64, default="")
    """The commit to run next, which halves the suspects."""
    confirmed = models.BooleanField(default=False)
    """The one suspect fails and its parent passes."""
    suspects_incomplete = models.BooleanField(default=False)
    """A parent in their range is unknown, so the culprit may be a commit that is not stored."""
    environment_changes = models.JSONField(default=list)
    fix_sha = models.CharField(max_length=64, default="")
    unfixed_branches = models.JSONField(default=list)
    """The release branches that inherited it, and still fail."""
    awaits_files = models.BooleanField(default=False)

    # Set by a bisection, and kept when the rest is recomputed.
    bisected_cause = models.TextField(default="")
    """`code` or `environment`, once it is confirmed."""
    bisected_sha = models.CharField(max_length=64, default="")

    # Of a host.
    drain_state = models.TextField(default="")
    """The `Drain.State` of its host, while that is out of service."""

    # Added by people.
    assignee = models.TextField(default="")
    link = models.TextField(default="")
    """`#123` or `owner/repo#123` for a GitHub issue, or a Jira key."""
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="merged")
    """The incident that leads its group, which is itself merged into none."""
    merged_via = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    """The one that it was merged into first, if that was later merged into the group's leader."""

    class Meta:
        indexes = [
            models.Index(fields=["repository", "problem"]),
            models.Index(fields=["repository", "-last_seen"]),
            models.Index(fields=["repository", "test_file", "last_seen"]),
            models.Index(fields=["repository", "resolved_at"]),
        ]

    @property
    def state(self) -> str:
        """The state: `resolved`, which includes withdrawn, or `open`."""
        return "resolved" if self.resolved_at or self.withdrawn else "open"

    @property
    def bisected_fields(self) -> dict[str, object]:
        """The values with which a bisection's finding replaces those that trunk's runs give."""
        if not self.bisected_cause:
            return {}
        suspects = [{"sha": self.bisected_sha, "why": "Confirmed by bisection."}] if self.bisected_sha else []
        return {"suspects": suspects, "confirmed": bool(suspects), "midpoint_sha": "", "suspects_incomplete": False}

    @property
    def suspect_commits(self) -> list[str]:
        """The suspects' SHAs, likeliest first."""
        return [suspect["sha"] for suspect in self.suspects]


class IncidentJob(models.Model):
    """A job of an incident. It outlives the job's failure rows, and so shows which incident a regrouping continues."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="members")
    job = models.ForeignKey(Job, models.CASCADE, related_name="memberships")
    failed_job = models.BooleanField(default=True)
    """The incident failed the job. It did not if a retry saved its tests, even if something else failed the job."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "job"], name="one_incident_job")]


class MachineFinding(models.Model):
    """Why a host or pool is suspect, with its jobs of one week that show it."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    week = models.DateField()
    is_pool = models.BooleanField()
    name = models.TextField()
    problem = models.TextField()
    reason = models.TextField()
    job_ids = models.JSONField()
    blamed = models.JSONField()
    """The failures that are blamed on it, each as `[job id, test, digest]`."""
    rules_version = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["repository", "week", "is_pool", "name"], name="one_machine_finding")
        ]
        indexes = [models.Index(fields=["repository", "problem"])]
