"""The parameters that narrow a list to a period, and to some of its jobs."""

from datetime import UTC, datetime, timedelta

from ninja import Field
from ninja.errors import HttpError

from hud.ci.queries.selections import Selection
from hud.ci.queries.windows import Window, make_window
from hud.core.models import Repository
from hud.ui.api.base import Paging

MAX_WINDOW = timedelta(days=3660)
YEARS = range(1971, 9000)


class WindowFilter(Paging):
    since: datetime | None = Field(None, description="Default: 14 days before `until`. UTC unless it names a zone.")
    until: datetime | None = Field(None, description="Default: the repository's newest job.")
    gpu: str | None = None

    def window(self, repository: Repository) -> Window:
        """Return the period that was asked for, cut to ten years."""
        window = make_window(repository, _in_utc(self.since), _in_utc(self.until))
        if self.since and self.until and window.since > window.until:
            raise HttpError(422, "since is later than until.")
        # Each test carries a count for every day of the window.
        since = max(window.since, window.until - MAX_WINDOW)
        return Window(since, max(since, window.until))


class SelectionFilter(WindowFilter):
    branch: str = Field("", description="Without the pull requests that target it.")
    config: str = ""
    workflow: list[str] = Field(default_factory=list)

    def selection(self, repository: Repository) -> Selection:
        """Return the selection of jobs that was asked for."""
        chosen = {"gpu": (self.gpu or "").lower(), "branch": self.branch, "config": self.config}
        workflows = [name for name in self.workflow if name]
        return Selection.over(repository, self.window(repository), workflows=workflows, **chosen)


def _in_utc(time: datetime | None) -> datetime | None:
    if time is None:
        return None
    if time.year not in YEARS:
        raise HttpError(422, f"since and until must lie in the years {YEARS[0]} to {YEARS[-1]}.")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
