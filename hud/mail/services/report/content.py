"""What a report says, as plain words and paths. The email, its text part and the archive all show this."""

from collections.abc import Sequence
from dataclasses import dataclass

from hud.core.analysis.formatting import truncate
from hud.mail.analysis import Trend

MAX_ITEMS = 3
"""The limit for each list."""
MAX_TITLE_LENGTH = 72


@dataclass(frozen=True)
class ReportBar:
    """One day of a sparkline."""

    label: str
    height: int
    """In pixels. A day without data has 0."""
    is_earlier: bool
    """It is in the previous week."""


@dataclass(frozen=True)
class ReportRow:
    """One metric in this week and in the week before, each with the path of the page that shows it."""

    label: str
    path: str
    value: str
    before_path: str
    before: str
    change: str
    trend: Trend
    days: Sequence[ReportBar] = ()


@dataclass(frozen=True)
class ReportTable:
    """A table that compares metrics with the week before."""

    title: str
    rows: Sequence[ReportRow]
    is_inline: bool = False
    """In HTML its rows run on in one line."""


@dataclass(frozen=True)
class ReportItem:
    """One incident, test or host in a list."""

    title: str
    path: str
    detail: str
    next_step: str = ""
    owner: str = ""
    short_title: str = ""
    """Shown in HTML in place of `title`."""


@dataclass(frozen=True)
class ReportGroup:
    """A list within a section, such as the new flaky tests."""

    label: str
    path: str
    items: Sequence[ReportItem]
    more: int
    """How many were left out."""


@dataclass(frozen=True)
class ReportSection:
    """One topic, such as incidents or flaky tests: a summary and its lists."""

    title: str
    summary: str
    path: str
    groups: Sequence[ReportGroup] = ()


@dataclass(frozen=True)
class ReportChart:
    """A chart as an image, with the path of the page that it links to."""

    name: str
    title: str
    path: str
    description: str
    """For a reader who sees no images."""
    png: str
    """In base 64."""


@dataclass(frozen=True)
class ReportContent:
    """A whole report. `WeeklyReport.content` stores it as JSON, so older ones lack the fields added since."""

    subject: str
    headline: str
    answer: str
    week: str
    filter: str
    gaps: Sequence[str]
    before_is_partial: bool = False
    tables: Sequence[ReportTable] = ()
    fixes: Sequence[ReportItem] = ()
    charts: Sequence[ReportChart] = ()
    sections: Sequence[ReportSection] = ()
    numbers: Sequence[ReportRow] = ()
    """The headline figures, which `tables` do not repeat."""
    hides_before: bool = False
    """The weeks cannot be compared, so the previous week's figures are not shown."""


def one_line(text: str, longest: int = 200) -> str:
    """Truncate untrusted text, and remove line breaks and characters that hide or reorder what follows."""
    return truncate("".join(filter(str.isprintable, " ".join(text.split()))), longest)


def join_facts(*facts: object) -> str:
    """Join the facts that are not empty into one line."""
    return " · ".join(str(fact) for fact in facts if fact)


def make_group(label: str, path: str, items: Sequence[ReportItem]) -> ReportGroup:
    """Make a list of the first `MAX_ITEMS` items, and count the rest."""
    return ReportGroup(label, path, items[:MAX_ITEMS], len(items[MAX_ITEMS:]))
