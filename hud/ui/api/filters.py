"""The parameters that narrow a list to a period, and to some of its jobs."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ninja import Field
from ninja.errors import HttpError

from hud.ci.queries.selections import DEFAULT_LENGTH, Selection
from hud.core.models import Repository
from hud.ui.api.base import Paging

MAX_WINDOW = timedelta(days=3660)
YEARS = range(1971, 9000)


class WindowFilter(Paging):
    since: datetime | None = Field(None, description="Default: 14 days before the end. UTC unless it names a zone.")
    until: datetime | None = Field(None, description="The last time to include. Default: the newest job.")
    before: datetime | None = Field(None, description="The first time to leave out, in place of `until`.")
    gpu: str | None = None

    def selection(self, repository: Repository) -> Selection:
        """Return the selection of jobs that was asked for, cut to ten years."""
        if self.until and self.before:
            raise HttpError(422, "Give until or before, not both.")
        last = _in_utc(self.until) or Selection.latest(repository).last
        before = _in_utc(self.before)
        end = before or last
        since = _in_utc(self.since) or end - DEFAULT_LENGTH
        if since > end and (self.until or before):
            raise HttpError(422, f"since is later than {'before' if before else 'until'}.")
        # Each test carries a count for every day of the period.
        since = max(since, end - MAX_WINDOW)
        gpu = (self.gpu or "").lower()
        if before:
            return Selection(repository, since, before, gpu)
        return Selection.through(repository, since, max(since, last), gpu=gpu)


class OwnerFilter(WindowFilter):
    owned_by: str = Field("", description="An owner of tests: an issue label, a `@user` or an `@org/team`.")

    def selection(self, repository: Repository) -> Selection:
        """Return the selection that was asked for."""
        return replace(super().selection(repository), owner=self.owned_by)


class SelectionFilter(WindowFilter):
    branch: str = Field("", description="Without the pull requests that target it.")
    config: str = ""
    workflow: list[str] = Field(default_factory=list)

    def selection(self, repository: Repository) -> Selection:
        """Return the selection of jobs that was asked for."""
        workflows = [name for name in self.workflow if name]
        return replace(super().selection(repository), branch=self.branch, config=self.config, workflows=workflows)


def _in_utc(time: datetime | None) -> datetime | None:
    if time is None:
        return None
    if time.year not in YEARS:
        raise HttpError(422, f"since and until must lie in the years {YEARS[0]} to {YEARS[-1]}.")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
