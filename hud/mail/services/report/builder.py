"""Writes a report: the answer first, then the evidence."""

from collections.abc import Sequence
from datetime import date

from hud.core.analysis.weeks import week_text
from hud.core.models import Repository
from hud.mail.analysis import Trend, overall_trend
from hud.mail.models import ReportFilter
from hud.mail.queries.health import CAUSES
from hud.mail.services.report.content import ReportContent, ReportItem, one_line
from hud.mail.services.report.incidents import WeekIncidents, cost_text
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
    Trend.NONE: "{} has no earlier week to compare with",
}
MAX_PHRASES = 3


def write_report(repository: Repository, monday: date, chosen: ReportFilter) -> ReportContent:
    """Write the report on the week that starts on `monday`, under the chosen filter."""
    week = ReportWeek(repository, monday, chosen)
    name = f"{chosen.gpu.upper()} CI".strip()
    suffix = _subject_suffix(week)
    when = week_text(monday)
    label = one_line(chosen.label, 300)
    if not week.has_data:
        why = "That may be a gap in syncing." if week.gaps else "Syncing covered the week, so none ran."
        answer = f"No job is stored for {label} in this week. {why}"
        return ReportContent(
            f"{name} has no data for the week {suffix}", f"{name} has no data", answer, when, label, week.gaps
        )

    if chosen.owner:
        return owner_report(week, suffix, label)
    incidents = WeekIncidents(week)
    trend = overall_trend({item.yardstick: item.trend(week) for item in DECIDING_METRICS if item.yardstick})
    headline = TREND_HEADLINES[trend].format(name)
    metrics = _headline_metrics(week, trend)
    fixes = incidents.fixes()
    opening = name if trend == Trend.NONE else headline
    if week.gaps:
        opening += ", on incomplete data"
    sections = (
        incidents.section(),
        flaky_section(week),
        hosts_section(week),
        disabled_section(week),
        parity_section(week),
    )
    sentences = (
        _metrics_sentence(week, metrics),
        _cause_sentence(week),
        _incident_sentence(incidents),
        _advice_sentence(fixes, incidents),
    )
    return ReportContent(
        subject=one_line(f"{opening}: {metrics[0].phrase(week)} {suffix}"),
        headline=headline,
        answer=" ".join(filter(None, sentences)),
        week=when,
        filter=label,
        gaps=_gap_notes(week),
        before_is_partial=bool(week.before.gaps) and week.before.has_data,
        tables=comparison_tables(week),
        fixes=fixes,
        charts=trend_charts(week),
        sections=[section for section in sections if section],
    )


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


def _headline_metrics(week: ReportWeek, trend: Trend) -> list[ReportMetric]:
    """Pick the metrics to open with: first those that moved with the week's trend, then any others that moved."""
    known = [item for item in DECIDING_METRICS if item.value(week) is not None] or [JOBS]
    moved = [item for item in known if item.trend(week) in (Trend.BETTER, Trend.WORSE)]
    return sorted(moved, key=lambda item: item.trend(week) != trend)[:MAX_PHRASES] or known[:2]


def _metrics_sentence(week: ReportWeek, metrics: Sequence[ReportMetric]) -> str:
    return f"This week {'; '.join(item.phrase(week) for item in metrics)}."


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
    return f"The cause that changed most was “{label.lower()}”, from {before:,} to {now:,} failed jobs."


def _incident_sentence(incidents: WeekIncidents) -> str:
    """Name the costliest incident, with its cost and its state."""
    worst = incidents.costliest()
    if not worst:
        return ""
    state = "is still open" if worst in incidents.open else "is resolved"
    title = _short_title(worst.incident.title)
    return f"The costliest incident, “{title}”, {cost_text(incidents.cost(worst))}; it {state}."


def _advice_sentence(fixes: Sequence[ReportItem], incidents: WeekIncidents) -> str:
    """Say which incident to fix first."""
    if not fixes:
        return "No open incident failed a job."
    return (
        "Fix that first." if incidents.costliest() in incidents.open else f"Fix “{_short_title(fixes[0].title)}” first."
    )


def _short_title(title: str) -> str:
    """Return an incident's title without the error that it quotes."""
    return one_line(title.partition(": ")[0], 100)


def _gap_notes(week: ReportWeek) -> list[str]:
    """Return the sentences on what is missing from this week's data and from that of the week before."""
    before = [f"The week before is incomplete. {' '.join(week.before.gaps)}"] if week.before.gaps else []
    if not week.before.has_data:
        return [*week.gaps, "No job is stored for the week before."]
    return [*week.gaps, *before, "So totals are not compared."] if week.gaps or before else []
