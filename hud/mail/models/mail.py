"""Weekly reports, and who gets them."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.conf import settings
from django.db import models

from hud.core.analysis.weeks import WEEKDAYS, week_text
from hud.core.models.digests import digest_of
from hud.core.models.repositories import Repository

LONGEST_WORKFLOW_QUERY = 700


@dataclass(frozen=True)
class ReportFilter:
    """An empty part means all."""

    gpu: str = ""
    branch: str = ""
    workflows: tuple[str, ...] = ()

    def check(self) -> None:
        """Links in the email repeat the workflows' names, so those must be short."""
        if len(urlencode({"workflow": self.workflows}, doseq=True)) > LONGEST_WORKFLOW_QUERY:
            raise ValueError("Those are too many workflows for one report. Choose fewer, or none for all.")

    @property
    def digest(self) -> str:
        return digest_of(self.gpu, self.branch, *sorted(set(self.workflows)))

    @property
    def label(self) -> str:
        parts = (self.gpu.upper(), self.branch and f"branch {self.branch}", *self.workflows)
        return ", ".join(filter(None, parts)) or "all of CI"

    @property
    def fields(self) -> dict[str, object]:
        """Of a `Filtered` row."""
        return {
            "gpu": self.gpu,
            "branch": self.branch,
            "workflows": sorted(set(self.workflows)),
            "filter_digest": self.digest,
        }


class Filtered(models.Model):
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+")
    gpu = models.TextField()
    branch = models.TextField()
    workflows = models.JSONField()
    filter_digest = models.CharField(max_length=32)

    class Meta:
        abstract = True

    @property
    def filter(self) -> ReportFilter:
        return ReportFilter(self.gpu, self.branch, tuple(self.workflows))


class WeeklyReport(Filtered):
    """It does not change once it is built, so the archive shows what was sent."""

    class Purpose(models.TextChoices):
        WEEKLY = "weekly"
        ON_REQUEST = "on_request"
        """Sent by `hud report`."""
        PREVIEW = "preview"
        """Left out of the archive, and deleted in time."""

    week = models.DateField()
    purpose = models.TextField()
    asked_at = models.DateTimeField()
    built_at = models.DateTimeField(null=True)
    subject = models.TextField(default="")
    content = models.JSONField(default=dict)
    """A `hud.mail.services.report.content.Content`."""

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
        return week_text(self.week)


class Subscription(Filtered):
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
    """Null until the address is confirmed."""

    @property
    def schedule(self) -> tuple[int, int, str]:
        return self.weekday, self.hour, self.time_zone

    @property
    def schedule_text(self) -> str:
        return f"{WEEKDAYS[self.weekday]}s at {self.hour:02}:00, {self.time_zone}"
