"""Settles the state of a change on a branch, from everything that was said or done about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from hud.core.analysis.grouping import group_by
from ingest.records.comments import BackportState, CherryPickSource

PUSH_SLACK = timedelta(minutes=1)
"""The bot's own commit is made just before its pull request, by another clock."""
RANK = {BackportState.MERGED: 2, BackportState.OPEN: 1, BackportState.CONFLICT: 1}


@dataclass(frozen=True)
class BackportAttempt:
    source: CherryPickSource
    branch: str
    state: BackportState
    at: datetime
    title: str = ""
    """Of the copy, for a source that is not stored."""
    pull: int | None = None
    sha: str = ""
    reverted_by: str = ""

    @property
    def key(self) -> str:
        source = self.source
        return f"{source.repository}#{source.pull}" if source.pull else source.sha


def backport_state_of_pull(fate: str, conflicted_at: datetime | None, head_at: datetime | None) -> BackportState:
    """A conflict stands until someone pushes to the pull request."""
    if fate != "open":
        return BackportState.MERGED if fate == "merged" else BackportState.CLOSED
    resolved = not conflicted_at or (head_at and head_at > conflicted_at + PUSH_SLACK)
    return BackportState.OPEN if resolved else BackportState.CONFLICT


def pick_best_attempts(attempts: Iterable[BackportAttempt]) -> list[BackportAttempt]:
    """One for each change and branch: one that is merged, or else under way, or else the latest."""
    return [
        max(rivals, key=lambda item: (RANK.get(item.state, 0), item.at, bool(item.pull), item.pull or 0, item.sha))
        for rivals in group_by(attempts, lambda item: (item.key, item.branch)).values()
    ]
