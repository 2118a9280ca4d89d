"""Decides the state of a backport from the comments, pull requests and commits about it."""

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
    """What one comment, pull request or commit says about backporting a change to a branch."""

    source: CherryPickSource
    branch: str
    state: BackportState
    at: datetime
    title: str = ""
    """The backport's title, used for a source that is not stored."""
    pull: int | None = None
    sha: str = ""
    reverted_by: str = ""

    @property
    def key(self) -> str:
        """The identity of the original change: `REPOSITORY#NUMBER`, or else its SHA."""
        source = self.source
        return f"{source.repository}#{source.pull}" if source.pull else source.sha


def backport_state_of_pull(fate: str, conflicted_at: datetime | None, head_at: datetime | None) -> BackportState:
    """Return a backport's state from its pull request's outcome (`fate`): open, merged, closed or reverted.

    A conflict lasts until someone pushes to the pull request, which `head_at`, the time of its head commit, shows.
    """
    if fate == "merged":
        return BackportState.MERGED
    if fate != "open":
        return BackportState.CLOSED
    resolved = not conflicted_at or (head_at and head_at > conflicted_at + PUSH_SLACK)
    return BackportState.OPEN if resolved else BackportState.CONFLICT


def pick_best_attempts(attempts: Iterable[BackportAttempt]) -> list[BackportAttempt]:
    """Return one attempt for each change and branch: one that is merged, or else under way, or else the latest."""
    groups = group_by(attempts, lambda attempt: (attempt.key, attempt.branch))
    return [max(group, key=_preference) for group in groups.values()]


def _preference(attempt: BackportAttempt) -> tuple[int, datetime, bool, int, str]:
    """Return a key that is highest for the best attempt. The pull request and the SHA only break ties."""
    return RANK.get(attempt.state, 0), attempt.at, bool(attempt.pull), attempt.pull or 0, attempt.sha
