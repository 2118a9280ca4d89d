"""Comments on pull requests, and what bots report in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class BackportState(StrEnum):
    """How far a cherry-pick onto a release branch has come."""

    OPEN = "open"
    CONFLICT = "conflict"
    MERGED = "merged"
    CLOSED = "closed"
    NOT_NEEDED = "not_needed"


@dataclass(frozen=True)
class CommentRecord:
    """A comment on a pull request or an issue."""

    id: int
    number: int
    """The number of its pull request or issue."""
    author: str
    body: str
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class CommandRecord:
    """A command that a person gave the bot in a comment. `word` is the command's name."""

    comment_id: int
    pull: int
    author: str
    word: str
    created_at: datetime
    arguments: str = ""
    """The rest of the line."""


@dataclass(frozen=True)
class ReportedBuild:
    """A Jenkins build of a commit, as a bot's comment reports it."""

    sha: str
    result: str
    """In Jenkins's words."""
    links: Sequence[tuple[str, str]]
    """Pairs of a label and a URL."""


@dataclass(frozen=True)
class ReportedCherryPick:
    """A cherry-pick onto a branch, as a bot's comment reports it. `pull` is the backport's number."""

    branch: str
    state: BackportState
    pull: int | None = None


@dataclass(frozen=True)
class CherryPickSource:
    """The pull request or commit that a backport copies."""

    repository: str = ""
    """Empty where the text names none."""
    pull: int | None = None
    sha: str = ""
