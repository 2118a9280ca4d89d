"""The report's charts, day by day over two weeks."""

import base64
from statistics import median

from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.core.analysis.weeks import week_start
from hud.lanes.queries.job_metrics import run_results
from hud.mail.charts import BarSeries, daily_bars_png
from hud.mail.queries.health import CAUSES
from hud.mail.services.report.content import ReportChart
from hud.mail.services.report.tables import FAILURE_RATE, GREEN, TIME_TO_RESULT, ReportMetric
from hud.mail.services.report.week import ReportWeek
from hud.triage.analysis.facts import DAY

# Okabe and Ito's colours, which colour-blind readers can tell apart.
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
    days = [(own, day) for own in (week.before, week) for day in own.filters.window.days]
    dates = [day for _, day in days]
    charts = []

    def add(name: str, title: str, measure: ReportMetric, png: bytes) -> None:
        description = f"{title}. This week {measure.phrase(week)}."
        charts.append(ReportChart(name, title, week.path("health", 14), description, base64.b64encode(png).decode()))

    if GREEN.value(week) is not None:
        shares = [own.health.green.share_between(week_start(day), week_start(day) + DAY) for own, day in days]
        png = daily_bars_png(dates, [BarSeries("", GOOD, shares)], "{:.0%}".format, top=1)
        add("green", f"Time that {week.branch} was green, by day", GREEN, png)
    if week.health.figures.failed or week.before.health.figures.failed:
        stack = [
            BarSeries(label, COLOURS[cause], [own.health.failed_by_day[day, cause] or None for own, day in days])
            for cause, label in CAUSES.items()
        ]
        add("failures", "Failed jobs, by day", FAILURE_RATE, daily_bars_png(dates, stack, "{:,.0f}".format))
    if TIME_TO_RESULT.value(week) is not None:
        runs = group_by(
            run_results(Selection.filtered(week.repository, week.two_weeks)), lambda run: run.created_at.date()
        )
        medians = {day: median(run.seconds for run in own) for day, own in runs.items()}
        size, unit = (3600, "h") if max(medians.values(), default=0) > 7200 else (60, "min")
        times = [medians[day] / size if day in medians else None for day in dates]
        png = daily_bars_png(dates, [BarSeries("", PLAIN, times)], lambda value: f"{value:,.0f} {unit}")
        add("results", "Median time to result, by day", TIME_TO_RESULT, png)
    return charts
