"""What a report says, as plain words and paths. The email, its text part and the archive all show this."""

from collections.abc import Sequence
from dataclasses import dataclass

from hud.core.analysis.formatting import truncate
from hud.mail.analysis import Trend

MOST_ITEMS = 4
"""In one list."""


@dataclass(frozen=True)
class Row:
    label: str
    path: str
    value: str
    before_path: str
    before: str
    change: str
    trend: Trend


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class Item:
    title: str
    path: str
    detail: str
    next_step: str = ""


@dataclass(frozen=True)
class Group:
    label: str
    path: str
    items: Sequence[Item]
    more: int
    """How many were left out."""


@dataclass(frozen=True)
class Section:
    title: str
    summary: str
    path: str
    groups: Sequence[Group] = ()


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    path: str
    description: str
    """For a reader who sees no images."""
    png: str
    """In base 64."""


@dataclass(frozen=True)
class Content:
    subject: str
    headline: str
    answer: str
    week: str
    filter: str
    gaps: Sequence[str]
    before_is_partial: bool = False
    tables: Sequence[Table] = ()
    fixes: Sequence[Item] = ()
    charts: Sequence[Chart] = ()
    sections: Sequence[Section] = ()


def one_line(text: str, longest: int = 200) -> str:
    """Strangers' text without line breaks, or characters that hide or reorder what follows."""
    return truncate("".join(filter(str.isprintable, " ".join(text.split()))), longest)


def group_of(label: str, path: str, items: Sequence[Item]) -> Group:
    return Group(label, path, items[:MOST_ITEMS], len(items[MOST_ITEMS:]))
