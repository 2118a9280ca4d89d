"""The work queue's rows, and notices of input that could not be read."""

from enum import IntEnum

from django.db import models

from hud.core.models.repositories import Repository


class WorkKind(models.TextChoices):
    """What a work item does. A feature's `tasks.py` names each kind's function, and `queues.py` its queue."""

    # Syncing
    WEBHOOKS = "webhooks", "Process webhooks"
    POLL = "poll", "Check the repository"
    RUNS = "runs", "List runs"
    JOBS = "jobs", "List jobs"
    COMMITS = "commits", "List commits"
    COMMIT_FILES = "commit_files", "Read a commit's files"
    PULLS = "pulls", "List pull requests"
    PULL = "pull", "Read a pull request"
    FIND_PULL = "find_pull", "Find a run's pull request"
    JENKINS = "jenkins", "List Jenkins builds"
    JENKINS_BUILD = "jenkins_build", "Read a Jenkins build"
    OWNERS = "owners", "Read the owners of tests"

    # Evidence
    LOG = "log", "Read a log"
    ARTIFACTS = "artifacts", "List artifacts"
    ARTIFACT = "artifact", "Read an artifact"
    REVIEW_LANE = "review_lane", "Compare failures with passing jobs"
    REEXPLAIN = "reexplain", "Read a stored log again"

    # Analysis
    ISSUES = "issues", "Read waiver issues"
    TRIAGE = "triage", "Judge failures"
    AWAITED_VERDICTS = "awaited_verdicts", "Judge a pull request's jobs"
    HOSTS = "hosts", "Review a week's hosts"
    VERDICTS = "verdicts", "Judge a group of tests"
    FILE_DAYS = "file_days", "Count a day's test results"
    INCIDENTS = "incidents", "Update a group of incidents"
    PLAN_INCIDENTS = "plan_incidents", "Update incidents"
    GPU_TIME = "gpu_time", "Sum up a day's GPU time"
    POOL_DAYS = "pool_days", "Sum up a day's pools"
    KEPT_LISTS = "kept_lists", "List tests and hosts"
    BACKTEST = "backtest", "Score past verdicts"
    LANES = "lanes", "Sum up lanes"
    PARITY = "parity", "Compare GPU families"
    LINKED_ISSUES = "linked_issues", "Read the issues that skips link to"

    # The bot
    COMMENT = "comment", "Write a pull request's comment and check"
    COMMAND = "command", "Answer a command"
    BOT_POLL = "bot_poll", "Look for commands"
    FIND_RERUNS = "find_reruns", "Find jobs to re-run"
    RERUN = "rerun", "Re-run jobs"
    FIND_ISSUES = "find_issues", "Review flaky tests' issues"
    FLAKY_ISSUE = "flaky_issue", "Write a flaky test's issue"
    REVIEW_INCIDENTS = "review_incidents", "Review incidents' issues"
    INCIDENT_ISSUE = "incident_issue", "Write an incident's issue"
    DRAIN = "drain", "Drain or return a host"
    BURN_IN = "burn_in", "Dispatch a burn-in's next run"

    # Bisection
    DISPATCH = "dispatch", "Run a workflow on a commit"
    BISECT = "bisect", "Take a bisection's next step"
    FIND_BISECTIONS = "find_bisections", "Plan regressions' bisections"
    TELL_CULPRIT = "tell_culprit", "Comment on a culprit's pull request"

    # Releases
    COMMENTS = "comments", "Read bots' comments"
    MENTIONED = "mentioned", "Read what a bot mentions"
    BACKPORTS = "backports", "Look for backports"
    BRANCHES = "branches", "Compare branches"

    # Mail
    REPORT = "report", "Build a weekly report"
    EMAIL = "email", "Send an email"
    FIND_ALERTS = "find_alerts", "Look for alerts"
    ALERT = "alert", "Send an alert"

    # Upkeep
    ACCESS = "access", "Check a user's rights"
    PRUNE = "prune", "Delete old data"


def work_kind_choices() -> list[tuple[str, str]]:
    """Return the choices of `Work.kind`. Migrations name this function, so a new kind needs no migration."""
    return WorkKind.choices


class Priority(IntEnum):
    """The order in which GitHub's budget is spent. Within one priority, the newest goes first."""

    WEBHOOK = 5
    AWAITED_EVIDENCE = 6
    AWAITED_TRIAGE = 7
    BOT = 8
    LISTING = 10
    JOB_LIST = 20
    FAILED_TRUNK_JOB = 21
    FAILED_OTHER_JOB = 22
    PULL = 35
    TRUNK_REPORT = 40
    OTHER_REPORT = 41
    PASSING_LOG = 50
    REVIEW = 60


OUT_OF_FOCUS_PENALTY = 10
"""Added for job lists and failed jobs, so that a busy workflow cannot hold up the hardware in focus."""
BACKFILL_PENALTY = 100
"""Added for anything older than a day."""
LOWEST_PRIORITY = 2 * BACKFILL_PENALTY
"""Of a round of triage, so that a burst of changes is one batch. Only its own steps come later."""
ROUND_STEPS = (
    WorkKind.HOSTS,
    WorkKind.VERDICTS,
    WorkKind.FILE_DAYS,
    WorkKind.INCIDENTS,
    WorkKind.PLAN_INCIDENTS,
    WorkKind.GPU_TIME,
    WorkKind.POOL_DAYS,
    WorkKind.LANES,
    WorkKind.PARITY,
    WorkKind.KEPT_LISTS,
)
"""The kinds of work that a round of triage queues, in the order of their priorities."""


class Work(models.Model):
    """One work item, safe to do twice and in any order. The row is deleted once it is done."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    kind = models.TextField(choices=work_kind_choices)
    key = models.TextField()
    payload = models.JSONField(default=dict)
    job = models.ForeignKey("hud.Job", models.CASCADE, null=True, related_name="+")
    priority = models.SmallIntegerField()
    happened_at = models.DateTimeField()
    needs_github = models.BooleanField(default=True)
    due_at = models.DateTimeField()
    leased_until = models.DateTimeField(null=True)
    leased_by = models.BigIntegerField(null=True)
    """The lease's owner: a random number for each claim, so that a worker who was overtaken changes nothing."""
    stamp = models.BigIntegerField()
    """A version that changes when the item is queued again, so that a worker who began earlier does not delete it."""
    tries = models.IntegerField(default=0)
    set_aside = models.BooleanField(default=False)
    """It has failed permanently, and is not tried again until someone asks."""
    error = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "kind", "key"], name="one_piece_of_work")]
        indexes = [models.Index(fields=["priority", "-happened_at"], name="most_urgent_work")]

    @property
    def label(self) -> str:
        """What it does, in words."""
        return WorkKind(self.kind).label


class Notice(models.Model):
    """Input that could not be read, and why."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    run = models.ForeignKey("hud.Run", models.CASCADE, null=True, related_name="notices")
    job = models.ForeignKey("hud.Job", models.CASCADE, null=True, related_name="notices")
    digest = models.CharField(max_length=32)
    text = models.TextField()
    created_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "digest"], name="one_notice")]
        indexes = [models.Index(fields=["repository", "-created_at"])]
