"""Comments on pull requests, and what bots tell in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class BackportState(StrEnum):
    OPEN = "open"
    CONFLICT = "conflict"
    MERGED = "merged"
    CLOSED = "closed"
    NOT_NEEDED = "not_needed"


@dataclass(frozen=True)
class CommentRecord:
    id: int
    number: int
    """Of its pull request or issue."""
    author: str
    body: str
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class CommandRecord:
    """A person's word to the bot."""

    comment_id: int
    pull: int
    author: str
    word: str
    created_at: datetime


@dataclass(frozen=True)
class ReportedBuild:
    sha: str
    result: str
    """In Jenkins's words."""
    links: Sequence[tuple[str, str]]
    """Each a label and an address."""


@dataclass(frozen=True)
class ReportedCherryPick:
    branch: str
    state: BackportState
    pull: int | None = None


@dataclass(frozen=True)
class CherryPickSource:
    """The change that a pull request or a commit copies."""

    repository: str = ""
    """Empty where the text names none."""
    pull: int | None = None
    sha: str = ""
