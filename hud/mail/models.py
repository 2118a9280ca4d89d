"""Weekly reports and who gets them, alert channels, and the record of every message."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.conf import settings
from django.db import models

from hud.core.analysis.weeks import WEEKDAYS, week_text
from hud.core.models.digests import digest_of
from hud.core.models.repositories import Repository
from hud.triage.models.incidents import Incident

MAX_WORKFLOW_QUERY_LENGTH = 700


@dataclass(frozen=True)
class ReportFilter:
    """The GPU family, branch, workflows and owner of tests that a report covers. An empty part means all."""

    gpu: str = ""
    branch: str = ""
    workflows: tuple[str, ...] = ()
    owner: str = ""

    def check(self) -> None:
        """Raise ValueError if the workflows' names are too long for the email's links, which repeat them."""
        if len(urlencode({"workflow": self.workflows}, doseq=True)) > MAX_WORKFLOW_QUERY_LENGTH:
            raise ValueError("Those are too many workflows for one report. Choose fewer, or none for all.")

    @property
    def digest(self) -> str:
        """A hash that equal filters share, whatever the order of their workflows."""
        digest = digest_of(self.gpu, self.branch, *sorted(set(self.workflows)))
        return digest_of(digest, self.owner) if self.owner else digest

    @property
    def label(self) -> str:
        """The filter in words, like "MI300, branch main"."""
        parts = (self.gpu.upper(), self.branch and f"branch {self.branch}", *self.workflows, self.owner)
        return ", ".join(filter(None, parts)) or "all of CI"

    @property
    def fields(self) -> dict[str, object]:
        """The filter as the field values of a `Filtered` row."""
        return {
            "gpu": self.gpu,
            "branch": self.branch,
            "workflows": sorted(set(self.workflows)),
            "test_owner": self.owner,
            "filter_digest": self.digest,
        }


class Filtered(models.Model):
    """A row that stores a `ReportFilter` for one repository."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+")
    gpu = models.TextField()
    branch = models.TextField()
    workflows = models.JSONField()
    test_owner = models.TextField(default="")
    filter_digest = models.CharField(max_length=32)

    class Meta:
        abstract = True

    @property
    def filter(self) -> ReportFilter:
        """The stored filter."""
        return ReportFilter(self.gpu, self.branch, tuple(self.workflows), self.test_owner)


class WeeklyReport(Filtered):
    """The report on one week under one filter.

    It does not change once it is built, so the archive shows what was sent.
    """

    class Purpose(models.TextChoices):
        """Why the report was built."""

        WEEKLY = "weekly"
        ON_REQUEST = "on_request"
        """Sent by `hud report`."""
        PREVIEW = "preview"
        """Left out of the archive, and deleted in time."""

    week = models.DateField()
    purpose = models.TextField(choices=Purpose)
    asked_at = models.DateTimeField()
    built_at = models.DateTimeField(null=True)
    subject = models.TextField(default="")
    content = models.JSONField(default=dict)
    """A `hud.mail.services.report.content.ReportContent`."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["repository", "week", "filter_digest"],
                condition=models.Q(purpose="weekly"),
                name="one_weekly_report",
            )
        ]

    @property
    def week_text(self) -> str:
        """The week's dates, as pages show them."""
        return week_text(self.week)


class Subscription(Filtered):
    """One email address's request for a weekly report, with the time of the week at which it is sent."""

    address = models.TextField()
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    """Whose right to read the repository it rests on. Null for a visitor who was not signed in."""
    is_list = models.BooleanField(default=False)
    """An administrator added it, and nobody confirmed it."""
    weekday = models.SmallIntegerField()
    hour = models.SmallIntegerField()
    time_zone = models.TextField()
    created_at = models.DateTimeField()
    next_at = models.DateTimeField(null=True, db_index=True)
    """When the next report is due. Null until the email address is confirmed."""

    @property
    def schedule(self) -> tuple[int, int, str]:
        """The weekday (0 is Monday), hour and time zone."""
        return self.weekday, self.hour, self.time_zone

    @property
    def schedule_text(self) -> str:
        """The schedule in words, like "Mondays at 08:00, UTC"."""
        return f"{WEEKDAYS[self.weekday]}s at {self.hour:02}:00, {self.time_zone}"


class Topic(models.TextChoices):
    """What an alert can be about. The first three are kinds of incident."""

    REGRESSION = "regression", "Trunk regression"
    HOST = "host", "Suspect host"
    OUTAGE = "infra", "Outage"
    QUEUE = "queue", "Queue growth"
    STALLED = "stalled", "Syncing stalled"
    WAIVER = "waiver", "Expiring waiver"


class AlertChannel(models.Model):
    """Where a repository's alerts go: an email address, or a webhook."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    address = models.TextField()
    """The email address, or the webhook's host name."""
    sealed_url = models.TextField(default="")
    """The webhook's URL, encrypted. Empty for an email address."""
    topics = models.JSONField()
    gpu = models.TextField(default="")
    test_owner = models.TextField(default="")
    """If set, it is alerted only on this owner's tests."""

    news_from = models.DateTimeField()
    """A job that ended before this is history, and opens no alert."""
    coverage = models.CharField(max_length=32)
    """A digest of what the repository reads. It changes when a backfill begins."""
    looked_at = models.DateTimeField(null=True)
    """When a search for alerts was last queued."""
    awake_since = models.DateTimeField()
    """The scheduler has run without a break since then."""

    @property
    def topic_labels(self) -> list[str]:
        """The names of its topics, as pages show them."""
        return [topic.label for topic in Topic if topic in self.topics]


class Alert(models.Model):
    """One alert condition, from its start to its end, on one channel."""

    channel = models.ForeignKey(AlertChannel, models.CASCADE, related_name="alerts")
    topic = models.TextField(choices=Topic)
    key = models.TextField()
    incident = models.ForeignKey(Incident, models.CASCADE, null=True, related_name="+")
    title = models.TextField()
    path = models.TextField()
    silent = models.BooleanField()
    """It was history when it was found, so neither its start nor its end is announced."""
    opened_at = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["channel", "key"], condition=models.Q(resolved_at=None), name="one_open_alert"
            )
        ]


class Message(models.Model):
    """One email or webhook post to one recipient.

    It outlives its subscription, so that subscribing again repeats no week.
    """

    class Kind(models.TextChoices):
        """What the message is for."""

        REPORT = "report"
        TEST = "test"
        ON_REQUEST = "on_request"
        """A report that an administrator or `hud report` sent, with no subscription."""
        CONFIRMATION = "confirmation"
        ALERT = "alert"
        WAIVER = "waiver"
        """To a waiver's owner."""

    class State(models.TextChoices):
        """How far its delivery has come."""

        WAITING = "waiting", "Waiting"
        SENDING = "sending", "Being sent"
        SENT = "sent", "Sent"
        SAVED = "saved", "Saved as a file"
        REFUSED = "refused", "Refused"
        UNCONFIRMED = "unconfirmed", "May not have arrived"
        FAILED = "failed", "Given up"
        WITHHELD = "withheld", "Withheld"

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False, related_name="+")
    key = models.CharField(max_length=32)
    """Equal for messages of which only one may be sent."""
    kind = models.TextField(choices=Kind)
    address = models.TextField()
    subscription = models.ForeignKey(Subscription, models.SET_NULL, null=True, related_name="messages")
    report = models.ForeignKey(WeeklyReport, models.CASCADE, null=True, related_name="messages")
    channel = models.ForeignKey(AlertChannel, models.SET_NULL, null=True, related_name="messages")
    alert = models.ForeignKey(Alert, models.SET_NULL, null=True, related_name="messages")
    words = models.JSONField(default=dict)
    """An alert's `headline`, `title`, `detail` and `path`. A digest adds `items`, which are like that, and `more`."""

    state = models.TextField(choices=State, default=State.WAITING)
    tries = models.IntegerField(default=0)
    detail = models.TextField(default="")
    """Why it was not sent, or the file that it was saved as."""
    created_at = models.DateTimeField()
    changed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "key"], name="one_message")]
        indexes = [models.Index(fields=["repository", "-created_at"])]

    @property
    def has_failed(self) -> bool:
        """Whether it was not delivered, or may not have been, and will not be retried."""
        return self.state in FAILED_STATES


FAILED_STATES = (Message.State.REFUSED, Message.State.UNCONFIRMED, Message.State.FAILED, Message.State.WITHHELD)
