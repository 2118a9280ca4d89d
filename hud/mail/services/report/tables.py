"""The report's tables: each metric against the week before."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date

from hud.core.analysis.formatting import duration_text, percent_text
from hud.core.analysis.verdicts import Verdict
from hud.lanes.queries.job_metrics import time_to_result
from hud.mail import analysis
from hud.mail.analysis import Trend, TrendRule
from hud.mail.queries.health import CAUSES, failed_gpu_hours
from hud.mail.services.report.content import ReportBar, ReportRow, ReportTable
from hud.mail.services.report.week import ReportWeek

ABSENT = "no data"
SPARKLINE_HEIGHT = 22


def amount_text(value: float) -> str:
    """Format a count or a number of hours, with one decimal only for a float below 100."""
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.1f}"


@dataclass(frozen=True)
class ReportMetric:
    """One number in the report: how to read it from a week, format it and compare it."""

    label: str
    page: str
    """The URL name of the page that shows it."""
    read: Callable[[ReportWeek], float | None]
    text: Callable[[float], str]
    yardstick: TrendRule | None = None
    is_total: bool = False
    """It grows with the time that was synced, so a week with a gap cannot be compared."""
    sentence: str = ""
    """A template for `phrase`, with `{value}` and perhaps `{branch}`."""
    read_day: Callable[[ReportWeek, date], float | None] | None = None
    """Reads it for one of the week's days with jobs."""

    def value(self, week: ReportWeek) -> float | None:
        """Return the week's value, or None if there is no data."""
        return self.read(week) if week.has_data else None

    def comparable(self, week: ReportWeek) -> tuple[float, float] | None:
        """Return this week's value and that of the week before, or None if they cannot be compared."""
        now = self.value(week)
        before = self.value(week.before)
        partial = not week.is_comparable or (self.is_total and not (week.is_whole and week.before.is_whole))
        return None if now is None or before is None or partial else (now, before)

    def trend(self, week: ReportWeek) -> Trend:
        """Return whether it got better, got worse or stayed the same since the week before."""
        values = self.comparable(week)
        return self.yardstick.trend(*values) if values and self.yardstick else Trend.NONE

    def shown(self, week: ReportWeek) -> str:
        """Return the week's value as text."""
        value = self.value(week)
        return ABSENT if value is None else self.text(value)

    def row(self, week: ReportWeek) -> ReportRow:
        """Return its row in a table. The previous value is left out unless it can be compared."""
        return ReportRow(
            label=self.label.format(branch=week.branch),
            path=week.path(self.page),
            value=self.shown(week),
            before_path=week.before.path(self.page),
            before=self.shown(week.before) if self.comparable(week) else "",
            change=self._change_text(week),
            trend=self.trend(week),
        )

    def sparkline(self, week: ReportWeek) -> list[ReportBar]:
        """Return a bar for each day of the week before and of this week."""
        if not self.read_day:
            return []
        values = {
            day: self.read_day(each, day) if day in each.days else None
            for each in (week.before, week)
            for day in each.selection.dates
        }
        top = max(filter(None, values.values()), default=1)
        return [
            ReportBar(
                f"{day.day} {day:%b}: {ABSENT if value is None else self.text(value)}",
                0 if value is None else max(1, round(SPARKLINE_HEIGHT * value / top)),
                day < week.monday,
            )
            for day, value in values.items()
        ]

    def _change_text(self, week: ReportWeek) -> str:
        """Return the signed difference from the week before. That of a share is in percentage points."""
        values = self.comparable(week)
        if not values:
            return ""
        if self.shown(week) == self.shown(week.before):
            return "none"
        now, before = values
        sign = "+" if now > before else "-"
        size = abs(now - before)
        if self.text is percent_text:
            decimals = 1 if size < 0.1 else 0
            return f"{sign}{size * 100:.{decimals}f} pts"
        return sign + self.text(size)

    def phrase(self, week: ReportWeek) -> str:
        """Describe it in a clause, like "4% of jobs failed, down from 6%"."""
        words = self.sentence.format(branch=week.branch, value=self.shown(week))
        values = self.comparable(week)
        if not values:
            return words
        if self.shown(week) == self.shown(week.before):
            return f"{words}, as before"
        now, before = values
        return f"{words}, {'up' if now > before else 'down'} from {self.shown(week.before)}"


GREEN = ReportMetric(
    "Time green on {branch}",
    "health",
    lambda week: week.health.green.share,
    percent_text,
    analysis.GREEN,
    sentence="{branch} was green {value} of the time",
    read_day=lambda week, day: week.health.green.share_between(week.day(day).since, week.day(day).until),
)
FAILURE_RATE = ReportMetric(
    "Failure rate",
    "health",
    lambda week: week.health.figures.failure_rate,
    percent_text,
    analysis.FAILURE_RATE,
    sentence="{value} of jobs failed",
    read_day=lambda week, day: week.days[day].failure_rate,
)
TIME_TO_RESULT = ReportMetric(
    "Time to result, median",
    "health",
    lambda week: week.health.time_to_result.median,
    duration_text,
    analysis.TIME_TO_RESULT,
    sentence="a result took {value}",
    read_day=lambda week, day: time_to_result(week.day(day)).median,
)
QUEUE = ReportMetric(
    "Queue time, median",
    "health",
    lambda week: week.health.figures.queue.median,
    duration_text,
    analysis.QUEUE,
    sentence="a job waited {value} in the queue",
    read_day=lambda week, day: week.days[day].queue.median,
)
SLOW_QUEUE = ReportMetric(
    "Queue time, p90", "health", lambda week: week.health.figures.queue.p90, duration_text, analysis.SLOWEST
)
JOBS = ReportMetric(
    "Jobs", "health", lambda week: week.health.figures.jobs, amount_text, is_total=True, sentence="{value} jobs ran"
)
USED = ReportMetric(
    "GPU-hours used",
    "utilization",
    lambda week: week.gpu_time.hours if week.gpu_time.jobs else None,
    amount_text,
    is_total=True,
)
WASTED = ReportMetric(
    # Named by its parts: it leaves out most failed jobs, so "wasted" could be less than one incident's cost.
    "GPU-hours in infra failures, flaky re-runs and cancelled jobs",
    "utilization",
    lambda week: week.gpu_time.wasted_hours if week.gpu_time.jobs else None,
    amount_text,
    analysis.WASTE,
    is_total=True,
    sentence="{value} GPU-hours were wasted",
)
FAILED_GPU_HOURS = ReportMetric(
    "GPU-hours in failed jobs",
    "health",
    lambda week: week.failed_gpu_hours if week.gpu_time.jobs else None,
    amount_text,
    analysis.WASTE,
    is_total=True,
    sentence="failed jobs took {value} GPU-hours",
    read_day=lambda week, day: failed_gpu_hours(week.day(day)),
)
DECIDING_METRICS = (GREEN, FAILURE_RATE, TIME_TO_RESULT, FAILED_GPU_HOURS, QUEUE)
"""The first four that a week has are its headline figures, and decide whether it was better."""


def failed_jobs_metric(cause: Verdict) -> ReportMetric:
    """Return the metric that counts the jobs that failed for one cause."""
    return ReportMetric(
        CAUSES[cause],
        "health",
        lambda week: week.health.failed[cause],
        amount_text,
        analysis.FAILED_JOBS,
        is_total=True,
    )


def comparison_tables(week: ReportWeek, without: Collection[ReportMetric] = ()) -> list[ReportTable]:
    """Return the table of the main metrics, and that of failed jobs by cause.

    Left out are the metrics in `without`, those that the week lacks, and causes that failed no job.
    """
    main_rows = [
        metric.row(week)
        for metric in (JOBS, *DECIDING_METRICS, SLOW_QUEUE, USED, WASTED)
        if metric not in without and metric.value(week) is not None
    ]
    cause_rows = [
        metric.row(week)
        for metric in map(failed_jobs_metric, CAUSES)
        if metric.value(week) or any(metric.comparable(week) or ())
    ]
    tables = (ReportTable("Capacity", main_rows), ReportTable("Failed jobs by cause", cause_rows, is_inline=True))
    return [table for table in tables if table.rows]
