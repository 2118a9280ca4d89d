"""The Triage page's few figures, each by day and with its trend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from itertools import chain
from typing import NamedTuple

from django.db.models import BooleanField, Count, DateField, ExpressionWrapper, Q, Sum
from django.db.models.functions import Cast

from hud.ci.models import conditions
from hud.ci.queries.gpu_hours import gpu_seconds
from hud.ci.queries.selections import DAY, Selection
from hud.core.analysis.formatting import duration_text, percent_text
from hud.core.analysis.grouping import group_by
from hud.core.analysis.quantiles import duration_stats
from hud.fleet.queries.pool_days import read_pool_rollups
from hud.triage.queries.cached_figures import CachedFigure
from hud.triage.queries.green_time import green_times_of_grid
from hud.triage.queries.grid import Grid

TREND_DAYS = 7
"""A week is compared with a week, so that each has a weekend. A shorter history is cut in two."""
MIN_CHANGE = 0.1
"""A smaller change, as a share of the greater value, is shown as steady."""

Measure = Callable[[Sequence[date]], float | None]
"""Returns a figure over some consecutive days, or None if it was not measured."""


class DayBar(NamedTuple):
    """One day of a figure. `height` is in percent of the highest day, and None if nothing was measured."""

    day: date
    text: str
    height: int | None

    @property
    def title(self) -> str:
        """The day and its value, as a tooltip."""
        return f"{self.day.day} {self.day:%b}: {self.text}"


class Trend(NamedTuple):
    """A figure over the last whole days, against as many days before them."""

    days: int
    before: str
    after: str
    arrow: str
    verdict: str
    """`better`, `worse` or `steady`."""


@dataclass(frozen=True)
class KeyFigure:
    """A figure over the period, and the page that explains it."""

    label: str
    meaning: str
    value: str
    url: str
    bars: list[DayBar]
    trend: Trend | None


def key_figures(selection: Selection, grid: Grid) -> list[KeyFigure]:
    """Return the figures that were measured. Those of jobs cover every branch, as the incidents beside them do."""
    figures = [_time_green(selection, grid), *JOB_FIGURES.get(replace(selection, branch=""))]
    return [figure for figure in figures if figure]


def _job_figures(selection: Selection) -> list[KeyFigure]:
    """Return the figures of failures and queues that were measured."""
    return [figure for figure in (*_failures(selection), _queue_time(selection)) if figure]


JOB_FIGURES = CachedFigure("job figures", _job_figures)


def _with_trend_days(selection: Selection) -> Selection:
    """Return the selection, begun earlier if it lacks some of the whole days that a trend compares."""
    return replace(selection, since=min(selection.since, _midnight(selection.until.date()) - 2 * TREND_DAYS * DAY))


def _time_green(selection: Selection, grid: Grid) -> KeyFigure | None:
    """Return the share of time that the branch was green, as far back as the grid's commits go."""
    green, history = green_times_of_grid([selection, _with_trend_days(selection)], grid)
    if green.share is None:
        return None

    def share(days: Sequence[date]) -> float | None:
        since = _midnight(days[0])
        return history.share_between(since, since + len(days) * DAY)

    is_partial = green.since - selection.since > DAY
    return KeyFigure(
        f"Time green since {green.since.day} {green.since:%b}" if is_partial else "Time green",
        "The share of time in which no lane of this branch was red",
        percent_text(green.share),
        selection.url("health"),
        _bars(selection.dates, share, percent_text, top=1),
        _trend(replace(selection, since=history.since), share, percent_text, more_is_better=True),
    )


def _failures(selection: Selection) -> list[KeyFigure]:
    """Return the number of failed jobs and their GPU-hours. Only failed jobs are read, by their own index."""
    stored = selection.at_any_time().filter(created_at__lt=selection.until).order_by("created_at")
    first = stored.values_list("created_at", flat=True).first()
    if not first:
        return []
    history = _with_trend_days(selection)
    # Days from before the first job would make any later day look worse.
    known = replace(history, since=max(first, history.since))
    failed = history.jobs().filter(~conditions.ends_before_start(), failed=True)
    in_period = ExpressionWrapper(Q(created_at__gte=selection.since), BooleanField())
    groups = failed.values_list(Cast("created_at", DateField()), in_period)
    rows = list(groups.annotate(jobs=Count("*"), seconds=Sum(gpu_seconds())))

    def figure(label: str, amounts: Sequence[tuple[date, bool, float]]) -> KeyFigure:
        def total(days: Sequence[date]) -> float | None:
            return sum(amount for day, _, amount in amounts if day in days) if days[-1] >= first.date() else None

        return KeyFigure(
            label,
            "Of the jobs that failed, on every branch and pull request",
            _amount(sum(amount for _, is_in_period, amount in amounts if is_in_period)),
            selection.url("jobs", failed=1),
            _bars(selection.dates, total, _amount),
            _trend(known, total, _amount),
        )

    figures = [figure("Failed jobs", [(day, inside, jobs) for day, inside, jobs, _ in rows])]
    hours = [(day, inside, seconds / 3600) for day, inside, _, seconds in rows if seconds]
    return [*figures, figure("Failed GPU-hours", hours)] if hours else figures


def _queue_time(selection: Selection) -> KeyFigure | None:
    """Return the 90th percentile of queue times over the period's whole days, which rollups hold."""
    whole, _ = selection.split_into_days()
    history, _ = _with_trend_days(selection).split_into_days()
    is_selected = whole.group_filter()
    by_day = group_by(read_pool_rollups(history, "parts"), lambda rollup: rollup.day)
    # Sorted once here, so that sorting several days together is only a merge.
    queues = {
        day: sorted(chain.from_iterable(part.queue for item in rollups for part in item.parts if is_selected(part)))
        for day, rollups in by_day.items()
    }

    def p90(days: Sequence[date]) -> float | None:
        return duration_stats(chain.from_iterable(queues.get(day, ()) for day in days)).p90

    value = p90(whole.dates) if whole.days else None
    # A CI that reports no queue gives zero for every job.
    if not value:
        return None
    measured = replace(whole, since=_midnight(min(day for day in queues if queues[day])))
    return KeyFigure(
        "Queue time, p90",
        "The 90th percentile over the period's whole days, on every branch and pull request",
        duration_text(value),
        replace(whole, pinned=True).url("pools"),
        _bars(selection.dates, p90, duration_text),
        _trend(measured, p90, duration_text),
    )


def _bars(days: Sequence[date], measure: Measure, text: Callable[[float], str], top: float = 0) -> list[DayBar]:
    """Return a bar for each day, scaled to `top` or else to the highest."""
    values = {day: measure([day]) for day in days}
    top = top or max((value or 0 for value in values.values()), default=0) or 1
    return [
        DayBar(day, "no data", None) if value is None else DayBar(day, text(value), round(100 * value / top))
        for day, value in values.items()
    ]


def _trend(
    known: Selection, measure: Measure, text: Callable[[float], str], *, more_is_better: bool = False
) -> Trend | None:
    """Compare the last whole days of the period that is `known` with as many before them."""
    whole, _ = known.split_into_days()
    length = min(whole.days // 2, TREND_DAYS)
    if length < 1:
        return None
    before = measure(whole.dates[-2 * length : -length])
    after = measure(whole.dates[-length:])
    if before is None or after is None:
        return None
    if abs(after - before) <= MIN_CHANGE * max(before, after):
        return Trend(length, text(before), text(after), "≈", "steady")
    verdict = "better" if (after > before) == more_is_better else "worse"
    return Trend(length, text(before), text(after), "▲" if after > before else "▼", verdict)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, UTC)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"
