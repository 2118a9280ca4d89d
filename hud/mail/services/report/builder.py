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
    week = ReportWeek(repository, monday, chosen)
    name = f"{chosen.gpu.upper()} CI".strip()
    narrowed = ReportFilter("", chosen.branch, chosen.workflows)
    about = [repository.full_name, *([narrowed.label] if narrowed != ReportFilter() else []), week_text(monday)]
    suffix = f"({', '.join([*about, *['simulated data'] * repository.simulated])})"
    when = week_text(monday)
    label = one_line(chosen.label, 300)
    if not week.has_data:
        why = "That may be a gap in syncing." if week.gaps else "Syncing covered the week, so none ran."
        answer = f"No job is stored for {label} in this week. {why}"
        return ReportContent(
            f"{name} has no data for the week {suffix}", f"{name} has no data", answer, when, label, week.gaps
        )

    troubles = WeekIncidents(week)
    verdict = overall_trend({item.yardstick: item.trend(week) for item in DECIDING_METRICS if item.yardstick})
    headline = TREND_HEADLINES[verdict].format(name)
    news = _news(week, verdict)
    fixes = troubles.fixes()
    opening = name if verdict == Trend.NONE else headline
    sections = (troubles.section(), flaky_section(week), hosts_section(week), disabled_section(week))
    return ReportContent(
        subject=one_line(f"{opening}{', on incomplete data' * bool(week.gaps)}: {news[0].phrase(week)} {suffix}"),
        headline=headline,
        answer=" ".join(filter(None, (_figures(week, news), _cause(week), _why(troubles), _next(fixes, troubles)))),
        week=when,
        filter=label,
        gaps=_gaps(week),
        before_is_partial=bool(week.before.gaps) and week.before.has_data,
        tables=comparison_tables(week),
        fixes=fixes,
        charts=trend_charts(week),
        sections=[section for section in sections if section],
    )


def _news(week: ReportWeek, verdict: Trend) -> list[ReportMetric]:
    """What bears the verdict out comes first, then whatever else moved."""
    known = [item for item in DECIDING_METRICS if item.value(week) is not None] or [JOBS]
    moved = [item for item in known if item.trend(week) in (Trend.BETTER, Trend.WORSE)]
    return sorted(moved, key=lambda item: item.trend(week) != verdict)[:MAX_PHRASES] or known[:2]


def _figures(week: ReportWeek, news: Sequence[ReportMetric]) -> str:
    return f"This week {'; '.join(item.phrase(week) for item in news)}."


def _cause(week: ReportWeek) -> str:
    """The cause whose failed jobs changed most, if any changed enough to tell."""
    changes = [
        (abs(values[0] - values[1]), *values, item.label)
        for item in map(failed_jobs_metric, CAUSES)
        if (values := item.comparable(week)) and item.trend(week) != Trend.SAME
    ]
    if not changes:
        return ""
    _, now, before, label = max(changes)
    return f"The cause that changed most was “{label.lower()}”, from {before:,} to {now:,} failed jobs."


def _why(troubles: WeekIncidents) -> str:
    worst = troubles.costliest()
    if not worst:
        return ""
    state = "is still open" if worst in troubles.open else "is resolved"
    title = _short(worst.incident.title)
    return f"The costliest incident, “{title}”, {cost_text(troubles.cost(worst))}; it {state}."


def _next(fixes: Sequence[ReportItem], troubles: WeekIncidents) -> str:
    if not fixes:
        return "No open incident failed a job."
    return "Fix that first." if troubles.costliest() in troubles.open else f"Fix “{_short(fixes[0].title)}” first."


def _short(title: str) -> str:
    """Without the error that it quotes."""
    return one_line(title.partition(": ")[0], 100)


def _gaps(week: ReportWeek) -> list[str]:
    before = [f"The week before is incomplete. {' '.join(week.before.gaps)}"] if week.before.gaps else []
    if not week.before.has_data:
        return [*week.gaps, "No job is stored for the week before."]
    return [*week.gaps, *before, "So totals are not compared."] if week.gaps or before else []
