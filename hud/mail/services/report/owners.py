"""The report for one owner of tests. It leaves out the figures of jobs and hosts, which belong to no owner."""

from hud.core.analysis.formatting import count_text
from hud.core.analysis.weeks import week_text
from hud.mail.services.report.content import ReportContent, one_line
from hud.mail.services.report.incidents import WeekIncidents
from hud.mail.services.report.lists import disabled_section, flaky_section
from hud.mail.services.report.week import ReportWeek


def owner_report(week: ReportWeek, subject_suffix: str, label: str) -> ReportContent:
    """Write the report on the incidents, flaky tests and disabled tests of the filter's owner."""
    incidents = WeekIncidents(week)
    flaky = flaky_section(week, incidents.named_tests)
    still_open = count_text(len(incidents.open), "open incident") if incidents.open else "no open incident"
    headline = one_line(f"{week.chosen.owner} has {still_open}{', on incomplete data' if week.gaps else ''}")
    sections = (incidents.section(), flaky, disabled_section(week))
    return ReportContent(
        subject=one_line(f"{headline} {subject_suffix}"),
        headline=headline,
        answer=incidents.open_text(),
        week=week_text(week.monday),
        filter=label,
        gaps=week.gaps,
        fixes=incidents.fixes(),
        sections=[section for section in sections if section],
    )
