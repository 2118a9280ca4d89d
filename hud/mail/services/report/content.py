"""What a report says, as plain words and paths. The email, its text part and the archive all show this."""

from collections.abc import Sequence
from dataclasses import dataclass

from hud.core.analysis.formatting import truncate
from hud.mail.analysis import Trend

MAX_ITEMS = 4
"""In one list."""


@dataclass(frozen=True)
class ReportRow:
    label: str
    path: str
    value: str
    before_path: str
    before: str
    change: str
    trend: Trend


@dataclass(frozen=True)
class ReportTable:
    title: str
    rows: Sequence[ReportRow]


@dataclass(frozen=True)
class ReportItem:
    title: str
    path: str
    detail: str
    next_step: str = ""


@dataclass(frozen=True)
class ReportGroup:
    label: str
    path: str
    items: Sequence[ReportItem]
    more: int
    """How many were left out."""


@dataclass(frozen=True)
class ReportSection:
    title: str
    summary: str
    path: str
    groups: Sequence[ReportGroup] = ()


@dataclass(frozen=True)
class ReportChart:
    name: str
    title: str
    path: str
    description: str
    """For a reader who sees no images."""
    png: str
    """In base 64."""


@dataclass(frozen=True)
class ReportContent:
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


def one_line(text: str, longest: int = 200) -> str:
    """Strangers' text without line breaks, or characters that hide or reorder what follows."""
    return truncate("".join(filter(str.isprintable, " ".join(text.split()))), longest)


def make_group(label: str, path: str, items: Sequence[ReportItem]) -> ReportGroup:
    return ReportGroup(label, path, items[:MAX_ITEMS], len(items[MAX_ITEMS:]))
