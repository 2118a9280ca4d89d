"""The report's chart, day by day over two weeks."""

import base64
from collections import Counter
from datetime import date
from statistics import median

from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.core.analysis.weeks import week_start
from hud.lanes.queries.job_metrics import run_results
from hud.mail.charts import BarSeries, daily_bars_png
from hud.mail.queries.health import CAUSES, HealthMetrics
from hud.mail.services.report.content import ReportChart
from hud.mail.services.report.tables import FAILURE_RATE, GREEN, TIME_TO_RESULT, ReportMetric
from hud.mail.services.report.week import ReportWeek
from hud.triage.analysis.facts import DAY

# Okabe and Ito's colours, which colour-blind readers can distinguish.
COLOURS = {
    Verdict.NEW: "#d55e00",
    Verdict.BROKEN_TRUNK: "#cc79a7",
    Verdict.FLAKY: "#f0c000",
    Verdict.INFRA: "#0072b2",
    Verdict.UNSTABLE: "#56b4e9",
    Verdict.UNKNOWN: "#8a929e",
}
GOOD = "#009e73"
PLAIN = "#0072b2"


def trend_charts(week: ReportWeek) -> list[ReportChart]:
    """Draw the report's one chart: failed jobs, or if none failed, time to result, or else green time."""
    if week.health.figures.failed or week.before.health.figures.failed:
        return [failed_jobs_chart(week, week.before.health.failed_by_day + week.health.failed_by_day, FAILURE_RATE)]
    if TIME_TO_RESULT.value(week) is not None:
        return [_chart(week, "results", "Median time to result per day", TIME_TO_RESULT, _time_to_result_png(week))]
    if GREEN.value(week) is not None:
        return [_chart(week, "green", f"Time green on {week.branch} per day", GREEN, _green_time_png(week))]
    return []


def failed_jobs_chart(week: ReportWeek, failed: Counter[tuple[date, Verdict]], metric: ReportMetric) -> ReportChart:
    """Draw failed jobs by day and cause. `metric` describes the chart, and names the page that it links to."""
    days = week.two_weeks.dates
    stack = [
        BarSeries(label, COLOURS[cause], [failed[day, cause] or None for day in days])
        for cause, label in CAUSES.items()
    ]
    return _chart(week, "failures", "Failed jobs per day", metric, daily_bars_png(days, stack, "{:,.0f}".format))


def _chart(week: ReportWeek, name: str, title: str, metric: ReportMetric, png: bytes) -> ReportChart:
    description = f"{title}. This week {metric.phrase(week)}."
    return ReportChart(name, title, week.path(metric.page, 14), description, base64.b64encode(png).decode())


def _health_by_day(week: ReportWeek) -> dict[date, HealthMetrics]:
    """Map each day of the week before and of this week to the metrics of its week."""
    return {day: each.health for each in (week.before, week) for day in each.selection.dates}


def _green_time_png(week: ReportWeek) -> bytes:
    days = _health_by_day(week)
    shares = [health.green.share_between(week_start(day), week_start(day) + DAY) for day, health in days.items()]
    return daily_bars_png(list(days), [BarSeries("", GOOD, shares)], "{:.0%}".format, top=1)


def _time_to_result_png(week: ReportWeek) -> bytes:
    days = list(_health_by_day(week))
    runs = run_results(week.two_weeks)
    runs_by_day = group_by(runs, lambda run: run.created_at.date())
    medians = {day: median(run.seconds for run in day_runs) for day, day_runs in runs_by_day.items()}
    unit_seconds, unit = (3600, "h") if max(medians.values(), default=0) > 7200 else (60, "min")
    times = [medians[day] / unit_seconds if day in medians else None for day in days]
    return daily_bars_png(days, [BarSeries("", PLAIN, times)], lambda value: f"{value:,.0f} {unit}")
