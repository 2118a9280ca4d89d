"""What the bot may do in a repository, and what it has written there."""

import re

from django.db import models

from hud.ci.models.jobs import Job
from hud.core.models.repositories import Repository
from hud.triage.models.incidents import Incident


class BotSettings(models.Model):
    """What the bot may do in one repository. A repository without a row has the defaults."""

    class Mode(models.TextChoices):
        """Whether the comment is hidden, only shown on our pages, or posted on GitHub."""

        OFF = "off"
        PREVIEW = "preview"
        ON = "on"

    class Filing(models.TextChoices):
        """Whether incidents get issues on GitHub, and who files them."""

        OFF = "off", "Off"
        ON_REQUEST = "on_request", "On request"
        AUTOMATIC = "automatic", "Automatic, while the bot is on"

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="+")
    mode = models.TextField(choices=Mode, default=Mode.PREVIEW)
    switched_on_at = models.DateTimeField(null=True)
    problem = models.TextField(default="")
    """Why it is in preview although it was switched on."""
    handle = models.TextField(default="gpu-hud")
    sets_check = models.BooleanField(default=True)
    required_lanes = models.JSONField(default=list)
    """The lanes that the check waits for, each as `workflow / job (config)`, or its leading parts."""
    path_filters = models.JSONField(default=dict)
    """By required workflow, the patterns of the files that start it, where it has a filter."""
    reruns_infra = models.BooleanField(default=False)
    reruns_per_day = models.PositiveIntegerField(default=20)
    keeps_issues = models.BooleanField(default=False)
    issues_per_day = models.PositiveIntegerField(default=5)
    incident_issues = models.TextField(choices=Filing, default=Filing.OFF)
    incident_issues_per_day = models.PositiveIntegerField(default=10)
    commands = models.JSONField(default=list)
    """Those of the commands that change code which are switched on."""
    merge_method = models.TextField(default="squash")
    other_bot_commands = models.JSONField(null=True)
    """Lines such as `merge: @pytorchbot merge`. Null stands for those in `other_bots.toml`."""

    @property
    def is_on(self) -> bool:
        """Whether the bot writes to GitHub by itself, and obeys commands."""
        return self.mode == self.Mode.ON


class PullThread(models.Model):
    """The bot's comment and check on one pull request."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    number = models.IntegerField()
    locked_until = models.DateTimeField(null=True)
    """Unused: the lease of the comment's work item is the lock. It stays because it was released."""
    requested = models.BooleanField(default=False)
    """Someone asked for the comment explicitly, and it has not been written since."""
    comment_id = models.BigIntegerField(null=True)
    text_digest = models.CharField(max_length=32, default="")
    gist_digest = models.CharField(max_length=32, default="")
    """A digest of the findings alone, without the counts and the jobs that are still to finish."""
    written_at = models.DateTimeField(null=True)
    held_since = models.DateTimeField(null=True)
    """Since when it has been waiting for verdicts."""
    error = models.TextField(default="")
    check_sha = models.CharField(max_length=64, default="")
    check_run_id = models.BigIntegerField(null=True)
    check_state = models.TextField(default="")
    check_digest = models.CharField(max_length=32, default="")
    group_sha = models.CharField(max_length=64, default="")
    """The commit of its merge group, while it is in the merge queue."""
    group_seen_at = models.DateTimeField(null=True)
    group_check = models.JSONField(default=dict)
    """The `sha`, `state`, `title` and `run_id` of the check that was last set on a merge group."""
    comments_counted = models.IntegerField(default=0)
    searched_at = models.DateTimeField(null=True)
    """GitHub's count of its comments and time of its latest change, when it was last searched for commands."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "number"], name="one_pull_thread")]


class BotCommand(models.Model):
    """A command from a comment, a button or the API. The row keeps it from being obeyed twice."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    comment_id = models.BigIntegerField()
    """A random negative number if it was no comment."""
    pull = models.IntegerField()
    """Zero for the cherry-pick or revert of a commit, which gets no reply on GitHub."""
    author = models.TextField()
    account = models.TextField(default="")
    """If it was no comment, the username that it rests on, or `hud token`."""
    word = models.TextField()
    arguments = models.TextField(default="")
    progress = models.JSONField(default=dict)
    """The results of its steps so far, from which another try goes on."""
    waits_for = models.TextField(default="")
    refused = models.BooleanField(default=False)
    created_at = models.DateTimeField()
    reply = models.TextField(default="")
    """The bot's answer, which is stored before it is sent."""
    answered = models.BooleanField(default=False)
    """Nothing more is to be done for it. That includes one that is cancelled."""
    cancelled = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "comment_id"], name="one_bot_command")]
        indexes = [models.Index(fields=["repository", "pull"])]

    @property
    def is_comment(self) -> bool:
        """Whether it was given in a comment on GitHub."""
        return self.comment_id > 0

    @property
    def state(self) -> str:
        """`waiting`, `done`, `refused` or `cancelled`."""
        if self.cancelled or not self.answered:
            return "cancelled" if self.cancelled else "waiting"
        return "refused" if self.refused else "done"

    @property
    def line(self) -> str:
        """The command with its arguments, and any SHA shortened."""
        return re.sub(r"\b([0-9a-f]{7})[0-9a-f]{33,}\b", r"\1", f"{self.word} {self.arguments}").strip()

    @property
    def reply_text(self) -> str:
        """The reply in Markdown, without its hidden marker."""
        return self.reply.partition("\n")[2].strip()


def action_kind_choices() -> list[tuple[str, str]]:
    """Return the choices of `BotAction.kind`. Migrations name this function, so a new kind needs no migration."""
    return BotAction.Kind.choices


class BotAction(models.Model):
    """A write to GitHub, such as a re-run: first the request for it, then its entry in the log."""

    class Kind(models.TextChoices):
        """What is asked of GitHub."""

        DISPATCH = "dispatch", "Run a workflow"
        TELL_CULPRIT = "tell_culprit", "Comment on a culprit"
        RERUN = "rerun", "Re-run"
        OPEN_ISSUE = "open_issue", "Open an issue"
        UPDATE_ISSUE = "update_issue", "Update an issue"
        CLOSE_ISSUE = "close_issue", "Close an issue"
        FILE_INCIDENT = "file_incident", "File an incident's issue"
        UPDATE_INCIDENT = "update_incident", "Update an incident's issue"
        CLOSE_INCIDENT = "close_incident", "Close an incident's issue"
        DRAIN_HOST = "drain_host", "Drain a host"
        BURN_IN_HOST = "burn_in_host", "Start a burn-in"
        RETURN_HOST = "return_host", "Return a host"

    class State(models.TextChoices):
        """What became of the request. `CAPPED` records that the daily cap was reached."""

        WAITING = "waiting"
        DONE = "done"
        DROPPED = "dropped"
        CAPPED = "capped"

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    kind = models.TextField(choices=action_kind_choices)
    actor = models.TextField(default="")
    """Who asked for it. Empty for automation."""
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="bot_actions")
    test = models.TextField(default="")
    host = models.TextField(default="")
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="+")
    issue = models.IntegerField(null=True)
    reason = models.TextField()
    state = models.TextField(choices=State, default=State.WAITING)
    outcome = models.TextField(default="")
    at = models.DateTimeField()

    class Meta:
        ordering = ["-at", "-id"]
        indexes = [models.Index(fields=["repository", "-at"])]

    @property
    def label(self) -> str:
        """The kind, as pages show it."""
        return self.Kind(self.kind).label


class FlakyIssue(models.Model):
    """A `DISABLED` issue that the bot opened. It changes no other."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    test = models.TextField()
    number = models.IntegerField(null=True)
    """Null from just before it is sent until GitHub's answer is stored."""
    gpus = models.JSONField(default=list)
    """The families on which it flaked. Null stands for no GPU."""
    opened_at = models.DateTimeField()
    written_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)


class IncidentIssue(models.Model):
    """The issue that the bot filed for an incident."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    incident = models.OneToOneField(Incident, models.CASCADE, related_name="+")
    key = models.CharField(max_length=16)
    """In the hidden marker of its text."""
    number = models.IntegerField(null=True)
    """Null from just before it is sent until GitHub's answer is stored."""
    text_digest = models.CharField(max_length=32, default="")
    findings_digest = models.CharField(max_length=32, default="")
    written_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    """When the bot closed it. One that a person closes on GitHub is never reopened by an update."""
    closed_on_passes = models.BooleanField(default=False)

    @property
    def is_open(self) -> bool:
        """Whether it is on GitHub, and the bot has not closed it."""
        return bool(self.number and not self.closed_at)
