"""The period that lists of tests, hosts and incidents cover."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from hud.ci.models import Job
from hud.core.models import Repository

DEFAULT_LENGTH = timedelta(days=14)
DAY_CHOICES = (1, 3, 7, 14, 30, 90)


@dataclass(frozen=True)
class Window:
    """A period that includes both of its ends."""

    since: datetime
    until: datetime

    @property
    def times(self) -> tuple[datetime, datetime]:
        """Both ends, for a `__range` lookup."""
        return self.since, self.until

    @property
    def days(self) -> list[date]:
        """Every date that it touches."""
        first = self.since.date()
        return [first + timedelta(days=offset) for offset in range((self.until.date() - first).days + 1)]


def newest_job_time(repository: Repository) -> datetime | None:
    """Return when the repository's newest job was created, or None if it has none."""
    newest: datetime | None = Job.objects.filter(repository=repository).aggregate(newest=Max("created_at"))["newest"]
    return newest


def make_window(repository: Repository, since: datetime | None = None, until: datetime | None = None) -> Window:
    """Build a window, by default of the 14 days that end at the newest job."""
    until = until or newest_job_time(repository) or timezone.now()
    return Window(since or until - DEFAULT_LENGTH, until)
