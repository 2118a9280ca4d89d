"""The weekly report's line on parity."""

from datetime import timedelta

from hud.core.analysis.formatting import short_sha
from hud.core.links import page_url
from hud.mail.services.report.content import ReportSection, one_line
from hud.mail.services.report.week import ReportWeek
from hud.parity.models import ParityComparison
from hud.parity.queries.comparisons import latest_by_family


def parity_section(week: ReportWeek) -> ReportSection | None:
    """Give each GPU family's AGREE% at the week's end, or return None if none was compared in the week."""
    repository = week.repository
    if week.chosen.branch not in ("", repository.default_branch):
        return None
    latest = latest_by_family(repository, until=week.monday + timedelta(days=6))
    shown = [item for item in latest if item.day >= week.monday and week.chosen.gpu in ("", item.gpu)]
    if not shown:
        return None
    first = shown[0]
    path = page_url(repository, "parity", gpu=first.gpu, baseline=first.baseline, sha=first.sha)
    return ReportSection(one_line(f"Parity with {first.baseline.upper()}"), " ".join(map(_line, shown)), path)


def _line(comparison: ParityComparison) -> str:
    agree = comparison.total.agree_percent
    figure = "n/a" if agree is None else f"{agree:.2f}%"
    text = f"{one_line(comparison.gpu.upper())}: {figure} on {short_sha(comparison.sha)}"
    if comparison.earlier_day and comparison.agree_change is not None:
        since = f"{comparison.earlier_day.day} {comparison.earlier_day:%b}"
        text += (
            f" ({comparison.agree_change:+.2f} since {since}: {comparison.gained:,} gained, {comparison.lost:,} lost)"
        )
    return f"{text}."
