"""The report for one owner of tests. Its figures count only the jobs that those tests failed or flaked in."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from hud.core.analysis.formatting import count_text
from hud.core.analysis.weeks import week_text
from hud.mail import analysis
from hud.mail.queries.owned_failures import OwnedJob
from hud.mail.services.report.content import ReportContent, one_line
from hud.mail.services.report.incidents import WeekIncidents
from hud.mail.services.report.lists import disabled_section, flaky_section
from hud.mail.services.report.tables import ReportMetric, amount_text
from hud.mail.services.report.trend_charts import failed_jobs_chart
from hud.mail.services.report.week import ReportWeek


def _total(label: str, page: str, rule: analysis.TrendRule, add: Callable[[Sequence[OwnedJob]], float]) -> ReportMetric:
    """Make a metric that adds up the owner's jobs of a week or a day."""
    return ReportMetric(
        label,
        page,
        lambda week: add(week.owned_jobs),
        amount_text,
        rule,
        is_total=True,
        read_day=lambda week, day: add([job for job in week.owned_jobs if job.day == day]),
    )


def _failed(jobs: Sequence[OwnedJob]) -> list[OwnedJob]:
    return [job for job in jobs if job.verdict]


FAILED = replace(
    _total("Jobs failed", "incidents", analysis.FAILED_JOBS, lambda jobs: len(_failed(jobs))),
    sentence="the number of failed jobs was {value}",
)
METRICS = (
    FAILED,
    _total("Jobs with flakes", "flaky", analysis.FAILED_JOBS, lambda jobs: sum(job.flaked for job in jobs)),
    _total(
        "PRs hit", "incidents", analysis.FAILED_JOBS, lambda jobs: len({job.pull for job in _failed(jobs)} - {None})
    ),
    _total(
        "GPU-hours in failed jobs",
        "incidents",
        analysis.WASTE,
        lambda jobs: sum((job.gpu_hours for job in _failed(jobs)), 0.0),
    ),
)


def owner_report(week: ReportWeek, subject_suffix: str, label: str) -> ReportContent:
    """Write the report on the failures, incidents, flaky tests and disabled tests of the filter's owner."""
    incidents = WeekIncidents(week)
    flaky = flaky_section(week, incidents.named_tests)
    still_open = count_text(len(incidents.open), "open incident") if incidents.open else "no open incidents"
    headline = one_line(f"{week.chosen.owner} has {still_open}{', on incomplete data' if week.gaps else ''}")
    sections = (incidents.section(), flaky, disabled_section(week))
    failed = Counter((job.day, job.verdict) for each in (week.before, week) for job in each.owned_jobs if job.verdict)
    return ReportContent(
        subject=one_line(f"{headline} {subject_suffix}"),
        headline=headline,
        answer=f"{incidents.open_text()} The figures count only this owner's tests.",
        week=week_text(week.monday),
        filter=label,
        gaps=week.notes,
        numbers=[replace(metric.row(week), days=metric.sparkline(week)) for metric in METRICS],
        fixes=incidents.fixes(),
        charts=[failed_jobs_chart(week, failed, FAILED)] if failed else [],
        sections=[section for section in sections if section],
    )
