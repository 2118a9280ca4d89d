"""Bisections, their settings, and the workflow runs that are dispatched."""

from django.db import models

from hud.bisection.analysis.inputs import DEFAULT_INPUTS
from hud.bot.models import BotAction
from hud.ci.models.jobs import Job, Run
from hud.core.models.repositories import Repository
from hud.triage.models.incidents import Incident


def default_inputs() -> list[str]:
    """Return the default of `BisectionSettings.inputs`."""
    return list(DEFAULT_INPUTS)


class BisectionSettings(models.Model):
    """What bisection may do in one repository. A repository without a row has the defaults."""

    class Mode(models.TextChoices):
        """Who may start a bisection that dispatches runs."""

        OFF = "off", "Off: show the plan and the commands to run by hand"
        ON_REQUEST = "on_request", "On request: a button or the API starts it"
        AUTOMATIC = "automatic", "Automatic: also each new regression, while the bot is on"

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="+")
    mode = models.TextField(choices=Mode, default=Mode.OFF)
    automatic_since = models.DateTimeField(null=True)
    budget_gpu_hours = models.PositiveIntegerField(default=24)
    runs_per_day = models.PositiveIntegerField(default=30)
    tells_culprit = models.BooleanField(default=True)
    inputs = models.JSONField(default=default_inputs)
    """Each as `name=value`. `hud.bisection.analysis.inputs` has the placeholders."""

    @property
    def is_on(self) -> bool:
        """Whether pages and the API may start a bisection."""
        return self.mode != self.Mode.OFF


class WorkflowTrigger(models.Model):
    """A cache of what a workflow's file says about dispatching it, as of one commit."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    workflow_key = models.BigIntegerField()
    sha = models.CharField(max_length=64)
    trigger = models.JSONField()
    """The fields of a `DispatchTrigger`."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "workflow_key", "sha"], name="one_trigger")]


class Bisection(models.Model):
    """One search for a regression's cause. Its evidence is the runs on the incident's branches, whoever began them."""

    class State(models.TextChoices):
        """Whether it dispatches runs, waits for uploaded results, or is over."""

        RUNNING = "running"
        BY_HAND = "by_hand"
        FINISHED = "finished"
        STOPPED = "stopped"

    repository = models.ForeignKey(Repository, models.CASCADE)
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="bisections")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    """The failed trunk job whose lane it runs."""
    actor = models.TextField()
    """Who started it. Empty for automation."""
    state = models.TextField(choices=State)
    reason = models.TextField(default="")
    """What it found, why it stopped, or why it cannot dispatch."""
    cause = models.TextField(default="")
    culprit_sha = models.CharField(max_length=64, default="")
    budget_gpu_hours = models.FloatField()
    gpu_hours = models.FloatField(default=0)
    steps = models.JSONField(default=list)
    """The fields of each `Step`, oldest first. They outlive the jobs' pruned results."""
    likeliest = models.JSONField(default=list)
    """The causes that are not ruled out, each as `{"cause": ..., "sha": ..., "probability": ...}`."""
    comment = models.ForeignKey(BotAction, models.SET_NULL, null=True, related_name="+")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["incident"], condition=models.Q(ended_at=None), name="one_active_bisection")
        ]


class Dispatch(models.Model):
    """One run of a workflow on a chosen commit. Its `action` is the entry in the bot's log, which can cancel it."""

    repository = models.ForeignKey(Repository, models.CASCADE)
    action = models.OneToOneField(BotAction, models.CASCADE, related_name="dispatch")
    bisection = models.ForeignKey(Bisection, models.CASCADE, null=True, related_name="dispatches")
    workflow_key = models.BigIntegerField()
    sha = models.CharField(max_length=64)
    branch = models.TextField()
    """Made for this run alone, and deleted when the run ends."""
    tests = models.JSONField(default=list)
    job_name = models.TextField()
    inputs = models.JSONField(default=dict)
    """Inputs besides those of the settings. Any that the workflow does not declare is left out."""
    sends = models.IntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    """Set just before each request, whose response may be lost."""
    accepted = models.BooleanField(default=False)
    problem = models.TextField(default="")
    """Why it could not be dispatched."""
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
