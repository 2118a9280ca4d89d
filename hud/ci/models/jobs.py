"""Workflow runs, their jobs and their artifacts."""

from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from django.db import models

from hud.ci.models.querysets import JobQuerySet, RunQuerySet
from hud.core.links import page_url
from hud.core.models.repositories import Repository
from ingest.records.ci import COMPLETED, Step

STALE = "stale"
"""The conclusion of work that GitHub never finished."""


class JobState(StrEnum):
    """What a job looks like on a page, the most notable first."""

    FAILED = "failed"
    UNKNOWN = "unknown"
    RUNNING = "running"
    QUEUED = "queued"
    CANCELLED = "cancelled"
    PASSED = "passed"
    SKIPPED = "skipped"


STATE_OF_CONCLUSION = {
    "success": JobState.PASSED,
    "neutral": JobState.SKIPPED,
    "skipped": JobState.SKIPPED,
    "cancelled": JobState.CANCELLED,
    "action_required": JobState.QUEUED,
}
WAITING_STATUSES = ("queued", "waiting", "requested", "pending")
FAILED_CONCLUSIONS = ("failure", "timed_out", "startup_failure")


def job_state(status: str, conclusion: str | None, failed: bool) -> JobState:
    """Return the state of a job or run from GitHub's status and conclusion."""
    if failed:
        return JobState.FAILED
    if status == COMPLETED:
        return STATE_OF_CONCLUSION.get(conclusion or "", JobState.UNKNOWN)
    if status == "in_progress":
        return JobState.RUNNING
    return JobState.QUEUED if status in WAITING_STATUSES else JobState.UNKNOWN


class Lane(models.Model):
    """One kind of job over time: a workflow's job with its config and mode, whatever the shard."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    digest = models.CharField(max_length=32)
    """A hash of the four fields below, which together can be too long for an index."""
    workflow = models.TextField()
    prefix = models.TextField()
    config = models.TextField(null=True)
    mode = models.TextField()
    role = models.TextField()
    usage_missing_at = models.DateTimeField(null=True)
    """When an artifact that should have held a usage log last had none."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "digest"], name="one_lane")]

    def get_absolute_url(self) -> str:
        """Return the path of the lane's page."""
        return page_url(self.repository, "lane", self.pk)

    @property
    def label(self) -> str:
        """The name without the workflow."""
        matrix = ", ".join(filter(None, (self.config, self.mode)))
        return f"{self.prefix} ({matrix})" if matrix else self.prefix

    @property
    def name(self) -> str:
        """The full name: `workflow / job (config, mode)`."""
        return f"{self.workflow} / {self.label}"


class Run(models.Model):
    """A workflow run, as of its latest attempt."""

    id = models.BigIntegerField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    workflow = models.TextField()
    workflow_key = models.BigIntegerField()
    title = models.TextField()
    attempt = models.IntegerField()
    event = models.TextField()
    origin = models.TextField()
    branch = models.TextField()
    sha = models.CharField(max_length=64)
    pull = models.IntegerField(null=True)
    head_repository = models.TextField()
    from_fork = models.BooleanField()
    status = models.TextField()
    conclusion = models.TextField(null=True)
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    listed_version = models.TextField(default="")
    """The `version` for which the jobs were last listed."""
    ignored_job_ids = models.JSONField(default=list)
    """Jobs outside the scope, so that their artifacts are not taken for the run's own."""
    parameters = models.TextField(null=True)
    """What its title or build parameters say that it tested. Null for a run that takes none."""
    is_variant = models.BooleanField(default=False)
    """Its workflow's runs test different things, so each set of parameters has its own lanes."""
    deleted = models.BooleanField(default=False)
    """GitHub no longer has it, so its commit does not wait for it."""
    is_baseline = models.BooleanField(default=False)
    """It is the one run of its day whose baseline jobs are read."""

    objects = RunQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["repository", "sha"]),
            models.Index(fields=["repository", "pull"]),
            models.Index(fields=["repository", "branch", "-created_at"]),
            models.Index(fields=["repository", "created_at"], condition=models.Q(event="schedule"), name="scheduled"),
            models.Index(
                fields=["workflow_key", "is_variant", "created_at"],
                condition=models.Q(parameters__isnull=False),
                name="parameterized_runs",
            ),
            models.Index(fields=["repository", "-created_at"]),
        ]

    def get_absolute_url(self) -> str:
        """Return the path of the run's page."""
        return page_url(self.repository, "run", self.pk)

    @property
    def finished(self) -> bool:
        """Whether it has ended in any way."""
        return self.status == COMPLETED

    @property
    def state(self) -> JobState:
        """How it looks on a page."""
        return job_state(self.status, self.conclusion, self.conclusion in FAILED_CONCLUSIONS)

    @property
    def variant(self) -> str:
        """The parameters that set its lanes apart from those of its workflow's other runs, if any do."""
        if not self.is_variant:
            return ""
        return self.parameters or ("scheduled" if self.event == "schedule" else "")

    @property
    def version(self) -> str:
        """A value that changes when the jobs need listing again. An unfinished run is listed on a timer instead."""
        return f"{self.attempt} {self.updated_at.timestamp():.0f}" if self.finished else str(self.attempt)


class Job(models.Model):
    """One execution of a job. It repeats its run's commit, branch and pull request, so that histories need no join."""

    id = models.BigIntegerField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    lane = models.ForeignKey(Lane, models.CASCADE, db_index=False)
    attempt = models.IntegerField()
    name = models.TextField()
    origin = models.TextField()
    branch = models.TextField()
    sha = models.CharField(max_length=64)
    pull = models.IntegerField(null=True)

    status = models.TextField()
    conclusion = models.TextField(null=True)
    failed = models.BooleanField()
    """Also true for a job that ran out of time, which GitHub calls cancelled."""
    timed_out = models.BooleanField(default=False)
    created_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    completed_at = models.DateTimeField(null=True)
    queue_seconds = models.IntegerField(null=True)
    duration_seconds = models.IntegerField(null=True)
    # See `hud.ci.analysis.phases`. Null for a phase that the job did not have.
    setup_seconds = models.IntegerField(null=True)
    pull_seconds = models.IntegerField(null=True)
    test_seconds = models.IntegerField(null=True)
    step_rows = models.JSONField(default=list)

    shard = models.IntegerField(null=True)
    num_shards = models.IntegerField(null=True)
    unstable = models.BooleanField(null=True)
    pool = models.TextField(null=True)
    host = models.TextField(null=True)
    gpu = models.TextField(null=True)
    gpu_count = models.IntegerField(null=True)
    monitored_gpus = models.IntegerField(null=True)
    """The number of GPUs in its usage log. See `hud.ci.queries.gpu_hours`."""
    runner_name = models.TextField(null=True)
    check_run_id = models.BigIntegerField()

    # Read from the log.
    image = models.TextField(null=True)
    rocm = models.TextField(null=True)
    driver = models.TextField(null=True)
    gfx = models.TextField(null=True)
    gpu_uuids = models.JSONField(default=list)
    node = models.TextField(null=True)
    """The name of its machine, where that is not the host's: behind a pod, the Kubernetes node."""
    merged_onto = models.TextField(null=True)
    stopped_early = models.BooleanField(default=False)

    objects = JobQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["repository", "sha"]),
            models.Index(fields=["repository", "pull"]),
            # With the outcome in these, a window's jobs are counted without reading any.
            models.Index(fields=["repository", "-created_at", "failed", "conclusion"]),
            models.Index(fields=["repository", "gpu", "-created_at", "failed", "conclusion", "lane"]),
            models.Index(fields=["repository", "pool", "-created_at", "failed", "conclusion"]),
            models.Index(fields=["repository", "host", "-created_at"]),
            models.Index(fields=["lane", "-created_at"]),
            models.Index(fields=["repository", "-created_at"], condition=models.Q(failed=True), name="failed_jobs"),
            models.Index(fields=["lane"], condition=models.Q(timed_out=True), name="timed_out_jobs"),
            models.Index(
                fields=["repository", "created_at"],
                condition=models.Q(completed_at__lt=models.F("started_at")),
                name="backwards_jobs",
            ),
            models.Index(
                fields=["repository", "created_at"], condition=~models.Q(status=COMPLETED), name="unfinished_jobs"
            ),
        ]

    def get_absolute_url(self) -> str:
        """Return the path of the job's page."""
        return page_url(self.repository, "job", self.pk)

    @property
    def finished(self) -> bool:
        """Whether it has ended in any way."""
        return self.status == COMPLETED

    @property
    def state(self) -> JobState:
        """How it looks on a page."""
        return job_state(self.status, self.conclusion, self.failed)

    @property
    def steps(self) -> list[Step]:
        """Its steps, in order."""
        return steps_from_rows(self.step_rows)


def step_rows(steps: Iterable[Step]) -> list[list[Any]]:
    """Convert steps to the JSON lists of `Job.step_rows`."""

    def epoch(time: datetime | None) -> int | None:
        return round(time.timestamp()) if time else None

    return [
        [step.name, step.status, step.conclusion, epoch(step.started_at), epoch(step.completed_at)] for step in steps
    ]


def steps_from_rows(rows: Iterable[list[Any]]) -> list[Step]:
    """Convert the JSON lists of `Job.step_rows` back to steps."""

    def time(epoch: int | None) -> datetime | None:
        return None if epoch is None else datetime.fromtimestamp(epoch, UTC)

    return [Step(name, status, conclusion, time(start), time(end)) for name, status, conclusion, start, end in rows]


class Artifact(models.Model):
    """An artifact that may hold reports or a usage log. The row outlives the download, so none is made twice."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="artifacts", db_index=False)
    key = models.TextField()
    """The same for the copies on GitHub and in S3."""
    name = models.TextField()
    kind = models.TextField()
    attempt = models.IntegerField()
    job = models.ForeignKey(Job, models.CASCADE, null=True)
    github_id = models.BigIntegerField(null=True)
    s3_key = models.TextField(default="")
    guessed = models.BooleanField(default=False)
    """No listing showed it; its name follows from its job's."""
    size = models.BigIntegerField(default=0)
    expired = models.BooleanField(default=False)
    done = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_artifact")]


class RunSource(models.Model):
    """Where a run came from that is not from GitHub Actions."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="source")
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    digest = models.CharField(max_length=32)
    """A hash of the key by which its CI knows it."""
    links = models.JSONField(default=list)
    """Pairs of a label and a URL, to show and never to fetch."""
    secondhand = models.BooleanField(default=False)
    """It is known only from a bot's comment."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "digest"], name="one_run_source")]
