"""The report's tables: each figure against the week before."""

from collections.abc import Callable
from dataclasses import dataclass

from hud.core.analysis.formatting import duration_text, percent_text
from hud.core.analysis.verdicts import Verdict
from hud.mail import analysis
from hud.mail.analysis import Trend, TrendRule
from hud.mail.queries.health import CAUSES
from hud.mail.services.report.content import ReportRow, ReportTable
from hud.mail.services.report.week import ReportWeek

ABSENT = "no data"


def amount_text(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.1f}"


@dataclass(frozen=True)
class ReportMetric:
    label: str
    page: str
    read: Callable[[ReportWeek], float | None]
    text: Callable[[float], str]
    yardstick: TrendRule | None = None
    is_total: bool = False
    """It grows with the time that was synced, so a week with a gap cannot be compared."""
    sentence: str = ""

    def value(self, week: ReportWeek) -> float | None:
        return self.read(week) if week.has_data else None

    def comparable(self, week: ReportWeek) -> tuple[float, float] | None:
        now = self.value(week)
        before = self.value(week.before)
        partial = self.is_total and (week.gaps or week.before.gaps)
        return None if now is None or before is None or partial else (now, before)

    def trend(self, week: ReportWeek) -> Trend:
        values = self.comparable(week)
        return self.yardstick.trend(*values) if values and self.yardstick else Trend.NONE

    def shown(self, week: ReportWeek) -> str:
        return ABSENT if (value := self.value(week)) is None else self.text(value)

    def row(self, week: ReportWeek) -> ReportRow:
        change = ""
        values = self.comparable(week)
        if values:
            step = values[0] - values[1]
            size = (
                f"{abs(step) * 100:.{int(abs(step) < 0.1)}f} pts" if self.text is percent_text else self.text(abs(step))
            )
            change = "none" if self.shown(week) == self.shown(week.before) else f"{'+' if step > 0 else '-'}{size}"
        paths = week.path(self.page), week.before.path(self.page)
        label = self.label.format(branch=week.branch)
        return ReportRow(label, paths[0], self.shown(week), paths[1], self.shown(week.before), change, self.trend(week))

    def phrase(self, week: ReportWeek) -> str:
        words = self.sentence.format(branch=week.branch, value=self.shown(week))
        values = self.comparable(week)
        if not values:
            return words
        if self.shown(week) == self.shown(week.before):
            return f"{words}, as before"
        return f"{words}, {'up' if values[0] > values[1] else 'down'} from {self.shown(week.before)}"


GREEN = ReportMetric(
    "Time that {branch} was green",
    "health",
    lambda week: week.health.green.share,
    percent_text,
    analysis.GREEN,
    sentence="{branch} was green {value} of the time",
)
FAILURE_RATE = ReportMetric(
    "Share of jobs that failed",
    "health",
    lambda week: week.health.figures.failure_rate,
    percent_text,
    analysis.FAILURE_RATE,
    sentence="{value} of jobs failed",
)
TIME_TO_RESULT = ReportMetric(
    "Time to result, median",
    "health",
    lambda week: week.health.time_to_result.median,
    duration_text,
    analysis.TIME_TO_RESULT,
    sentence="a result took {value}",
)
QUEUE = ReportMetric(
    "Queue time, median",
    "health",
    lambda week: week.health.figures.queue.median,
    duration_text,
    analysis.QUEUE,
    sentence="a job waited {value} in the queue",
)
SLOW_QUEUE = ReportMetric(
    "Queue time, 90th percentile", "health", lambda week: week.health.figures.queue.p90, duration_text, analysis.SLOWEST
)
JOBS = ReportMetric(
    "Jobs", "health", lambda week: week.health.figures.jobs, amount_text, is_total=True, sentence="{value} jobs ran"
)
USED = ReportMetric(
    "GPU-hours used",
    "utilization",
    lambda week: week.gpu_time.hours if week.gpu_time.jobs else None,
    amount_text,
    None,
    True,
)
WASTED = ReportMetric(
    "GPU-hours wasted",
    "utilization",
    lambda week: week.gpu_time.wasted_hours if week.gpu_time.jobs else None,
    amount_text,
    analysis.WASTE,
    is_total=True,
    sentence="{value} GPU-hours were wasted",
)
DECIDING_METRICS = (GREEN, FAILURE_RATE, TIME_TO_RESULT, QUEUE, WASTED)
"""They decide whether the week was better, the weightiest first."""


def failed_jobs_metric(cause: Verdict) -> ReportMetric:
    return ReportMetric(
        CAUSES[cause], "health", lambda week: week.health.failed[cause], amount_text, analysis.FAILED_JOBS, True
    )


def comparison_tables(week: ReportWeek) -> list[ReportTable]:
    """A figure that neither week has is left out, as is a cause that failed no job."""
    every = (GREEN, TIME_TO_RESULT, QUEUE, SLOW_QUEUE, JOBS, FAILURE_RATE, USED, WASTED)
    figures = [item.row(week) for item in every if (item.value(week), item.value(week.before)) != (None, None)]
    causes = [item.row(week) for item in map(failed_jobs_metric, CAUSES) if item.value(week) or item.value(week.before)]
    return [
        table
        for table in (ReportTable("The figures", figures), ReportTable("Failed jobs by cause", causes))
        if table.rows
    ]
