"""The types and functions of version 0.1.0 that have been replaced. Only `old_names.toml` leads here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import Q, QuerySet

from hud.ci.models import Job
from hud.ci.queries.selections import DEFAULT_LENGTH, Selection
from hud.core.analysis.weeks import week_end
from hud.core.models import Repository
from hud.mail.models import ReportFilter
from hud.nightlies.queries.nightlies import select_nights
from hud.triage.charts import timeline_figure
from hud.triage.models import Incident
from hud.triage.queries.coverage import DisabledTest
from hud.triage.queries.incidents import IncidentEntry, incident_entries, merge_choices
from hud.triage.queries.test_states import TestSummary
from hud.ui.api.filters import WindowFilter
from hud.ui.charts import Figure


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
        return _over(Selection, None, self).dates

    def convert_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Replace the repository, window and GPU family of a call with a selection."""
        del arguments["window"]
        selection = _over(Selection, _pop_repository(arguments), self, gpu=arguments.pop("gpu", None) or "")
        return arguments | {"selection": selection}


@dataclass(frozen=True)
class Filters:
    """The filter bar's choices, over the `days` up to and including `until`."""

    until: datetime
    days: int = 14
    branch: str = ""
    gpu: str = ""
    config: str = ""
    workflows: tuple[str, ...] = ()
    pinned: bool = False

    @property
    def since(self) -> datetime:
        """The start of the period."""
        since = self.until - timedelta(days=self.days)
        return since + datetime.resolution if self.pinned else since

    @property
    def window(self) -> Window:
        """The period."""
        return Window(self.since, self.until)

    def hardware(self, job: str = "") -> Q:
        """Match the GPU family, config and workflows, with `job` as the path to the job."""
        return _filtered(Selection, None, self).hardware(job)

    def jobs(self, job: str = "") -> Q:
        """Match every filter. Unless it is pinned, the period has no end."""
        selection = _filtered(Selection, None, self)
        if self.pinned:
            return selection.condition(job)
        return selection.filters(job) & Q(**{f"{job}created_at__gte": self.since})

    def convert_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Replace the repository and filters of a call with a selection."""
        del arguments["filters"]
        selection = _filtered(Selection, _pop_repository(arguments), self)
        return arguments | {"selection": selection}


def _pop_repository(arguments: dict[str, Any]) -> Repository | None:
    """Take the repository out of a call's arguments. A function that was given none reads only the period."""
    repository: Repository | None = arguments.pop("repository", None)
    return repository or getattr(arguments.get("incident"), "repository", None)


def _over(cls: type[Selection], /, repository: Any, window: Window, **fields: Any) -> Selection:
    return cls.through(repository, window.since, window.until, **fields)


def _filtered(cls: type[Selection], /, repository: Any, filters: Filters, **narrowed: Any) -> Selection:
    chosen = {name: getattr(filters, name) for name in ("gpu", "branch", "config", "workflows", "pinned")}
    return _over(cls, repository, filters.window, **chosen, **narrowed)


def _window(selection: Selection) -> Window:
    return Window(selection.since, selection.last)


def _filters(selection: Selection) -> Filters:
    chosen = {name: getattr(selection, name) for name in ("days", "branch", "gpu", "config", "pinned")}
    return Filters(selection.last, workflows=tuple(selection.workflows), **chosen)


def make_window(repository: Repository, since: datetime | None = None, until: datetime | None = None) -> Window:
    """Build a window, by default of the 14 days that end at the newest job."""
    until = until or Selection.latest(repository).last
    return Window(since or until - DEFAULT_LENGTH, until)


def nights_window(repository: Repository, filters: Filters) -> Window:
    """Return the window of nights to show, starting at midnight."""
    return _window(select_nights(_filtered(Selection, repository, filters)))


def week_filters(week: date, chosen: ReportFilter, days: int = 7) -> Filters:
    """Return the filters for the `days` up to the week's end."""
    until = week_end(week) - datetime.resolution
    return Filters(until, days, branch=chosen.branch, gpu=chosen.gpu, workflows=chosen.workflows, pinned=True)


def query_window(self: WindowFilter, repository: Repository) -> Window:
    """Return the period that an API request asked for."""
    return _window(self.selection(repository))


selection_over: Any = classmethod(_over)
selection_filtered: Any = classmethod(_filtered)
selection_window = property(_window)
filters_of_selection = property(lambda owner: _filters(owner.selection))
filters_of_two_weeks = property(lambda week: _filters(week.two_weeks))


def gpu_hours(duration_seconds: int | None, gpu: str | None, gpu_count: int | None) -> float:
    """Return the GPU-hours that a job used, going by its label alone."""
    if not gpu_count:
        gpu_count = 1 if gpu else 0
    return (duration_seconds or 0) * gpu_count / 3600


def sightings_figure(jobs: Sequence[Job], link: Callable[[int], str]) -> Figure:
    """Plot each job as a point on its lane's row."""
    return timeline_figure(jobs, {job.id for job in jobs if job.failed}, [], [], link)


def merge_candidates(incident: Incident, window: Window) -> list[IncidentEntry]:
    """Return the incidents that this one could be merged into, as entries."""
    selection = _over(Selection, incident.repository, window)
    entries = {entry.id: entry for entry in incident_entries(selection)}
    return [entries[key] for key, _ in merge_choices(incident, selection)]


def rows_between(rows: QuerySet[Any, Any], start: int, stop: int) -> QuerySet[Any, Any]:
    """Return `rows[start:stop]` as a QuerySet."""
    if not rows.query.select_related:
        return rows[start:stop]
    return rows.filter(pk__in=list(rows.values_list("pk", flat=True)[start:stop]))


def test_summary_list(item: TestSummary) -> list[Any]:
    """Return a test's summary as the list that version 0.1.0 cached."""
    return [item.test, item.gpu, item.first_day, item.columns, *vars(item.assessment).values()]


def disabled_test_list(item: DisabledTest) -> list[Any]:
    """Return a disabled test as the list that version 0.1.0 cached."""
    return [item.waiver.pk, item.tests, item.gpus, item.recovery.passes, item.recovery.reason]
