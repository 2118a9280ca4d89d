"""Writes a report: the answer first, then the evidence."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from hud.core.analysis.formatting import count_text
from hud.core.analysis.weeks import week_text
from hud.core.models import Repository
from hud.mail.analysis import Trend, overall_trend
from hud.mail.models import ReportFilter
from hud.mail.queries.health import CAUSES
from hud.mail.services.report.content import ReportContent, one_line
from hud.mail.services.report.incidents import WeekIncidents
from hud.mail.services.report.lists import disabled_section, flaky_section, hosts_section
from hud.mail.services.report.owners import owner_report
from hud.mail.services.report.parity import parity_section
from hud.mail.services.report.tables import DECIDING_METRICS, JOBS, ReportMetric, comparison_tables, failed_jobs_metric
from hud.mail.services.report.trend_charts import trend_charts
from hud.mail.services.report.week import ReportWeek

TREND_HEADLINES = {
    Trend.BETTER: "{} got better",
    Trend.WORSE: "{} got worse",
    Trend.SAME: "{} held steady",
    Trend.MIXED: "{} had a mixed week",
    Trend.NONE: "{}",
}
MAX_PHRASES = 1
"""In the subject."""
HEADLINE_FIGURES = 4


def write_report(repository: Repository, monday: date, chosen: ReportFilter) -> ReportContent:
    """Write the report on the week that starts on `monday`, under the chosen filter."""
    week = ReportWeek(repository, monday, chosen)
    name = f"{chosen.gpu.upper()} CI".strip()
    suffix = _subject_suffix(week)
    when = week_text(monday)
    label = one_line(chosen.label, 300)
    if not week.has_data:
        why = "Syncing may have missed them." if week.gaps else "Syncing was up to date, so none ran."
        answer = f"No jobs for {label} this week. {why}"
        return ReportContent(
            f"{name} has no data for the week {suffix}", f"{name} has no data", answer, when, label, week.gaps
        )

    if chosen.owner:
        return owner_report(week, suffix, label)
    incidents = WeekIncidents(week)
    figures = _headline_metrics(week)
    trend = overall_trend({item.yardstick: item.trend(week) for item in figures if item.yardstick})
    verdict = TREND_HEADLINES[trend].format(name)
    caveat = ", on incomplete data" if week.gaps else ""
    phrases = "; ".join(item.phrase(week) for item in _subject_metrics(week, figures, trend))
    sections = (
        incidents.section(),
        flaky_section(week, incidents.named_tests),
        hosts_section(week, incidents.named_hosts),
        disabled_section(week),
        parity_section(week),
    )
    return ReportContent(
        subject=one_line(f"{verdict}{caveat}: {phrases} {suffix}"),
        headline=_headline(verdict, trend, incidents.count_open().get("regression", 0)),
        answer=f"{incidents.open_text(besides='regression')} {_cause_sentence(week)}".strip(),
        week=when,
        filter=label,
        gaps=week.notes,
        hides_before=not week.is_comparable,
        numbers=[replace(item.row(week), days=item.sparkline(week)) for item in figures],
        tables=comparison_tables(week, without=figures),
        fixes=incidents.fixes(),
        charts=trend_charts(week),
        sections=[section for section in sections if section],
    )


def _headline_metrics(week: ReportWeek) -> list[ReportMetric]:
    """Pick the first metrics that the week has, preferring those that can be compared with the week before."""
    known = [item for item in DECIDING_METRICS if item.value(week) is not None]
    chosen = sorted(known, key=lambda item: not item.comparable(week))[:HEADLINE_FIGURES]
    return [item for item in known if item in chosen]


def _headline(verdict: str, trend: Trend, regressions: int) -> str:
    """Add the number of open regressions to the verdict, so that it is no greener than the report."""
    count = count_text(regressions, "open regression") if regressions else "no open regressions"
    if trend == Trend.NONE:
        return f"{verdict} has {count}"
    return f"{verdict}, with {count}" if regressions else verdict


def _subject_suffix(week: ReportWeek) -> str:
    """Name the repository, any branch and workflows, and the week, in parentheses."""
    parts = [week.repository.full_name]
    without_gpu = ReportFilter("", week.chosen.branch, week.chosen.workflows)
    if without_gpu != ReportFilter():
        parts.append(without_gpu.label)
    parts.append(week_text(week.monday))
    if week.repository.simulated:
        parts.append("simulated data")
    return f"({', '.join(parts)})"


def _subject_metrics(week: ReportWeek, figures: Sequence[ReportMetric], trend: Trend) -> list[ReportMetric]:
    """Pick the metrics for the subject, preferring those that moved with the week's trend, or else got worse."""
    wanted = Trend.WORSE if trend == Trend.MIXED else trend
    return sorted(figures or [JOBS], key=lambda item: item.trend(week) != wanted)[:MAX_PHRASES]


def _cause_sentence(week: ReportWeek) -> str:
    """Name the cause whose number of failed jobs changed most, if any changed enough to count."""
    changes = []
    for metric in map(failed_jobs_metric, CAUSES):
        values = metric.comparable(week)
        if values and metric.trend(week) != Trend.SAME:
            now, before = values
            changes.append((abs(now - before), now, before, metric.label))
    if not changes:
        return ""
    _, now, before, label = max(changes)
    return f"Biggest change: {label.lower()}, from {before:,} to {now:,} failed jobs."
