"""The first-parent history of a trunk branch, and the reverts in it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

SHORT_SHA_LENGTH = 7
REVERTED_SHA = re.compile(r"[Rr]everts (?:commit )?([0-9a-f]{7,64})\b")
REVERTED_PULL = re.compile(
    r"""\A(?:Revert|Back out) ".*\(#(\d{1,9})\)"|^Revert(?:s|ed) \S*(?:#|/pull/)(\d{1,9})\b""", re.M
)


def parse_revert_message(message: str) -> tuple[str | None, int | None]:
    """Return what a commit message reverts, as (short SHA, None), (None, pull request) or (None, None)."""
    sha = REVERTED_SHA.search(message)
    if sha:
        return sha[1][:SHORT_SHA_LENGTH], None
    pull = REVERTED_PULL.search(message)
    if pull:
        in_title, in_body = pull.groups()
        return None, int(in_title or in_body)
    return None, None


@dataclass(frozen=True, slots=True)
class TrunkCommitFacts:
    """A commit in a branch's history. A later one has a greater position."""

    position: int
    sha: str
    at: datetime
    author: str = ""
    pull: int | None = None
    message: str = ""
    """Needed only if it may be a revert."""
    follows_gap: bool = False
    """Its parent is not known to be the commit before it, so others may lie between the two."""

    @property
    def is_revert(self) -> bool:
        """Whether its message says that it reverts a commit or a pull request."""
        return bool(REVERTED_SHA.search(self.message) or REVERTED_PULL.search(self.message))

    def reverted_among(self, commits: Sequence["TrunkCommitFacts"]) -> "TrunkCommitFacts | None":
        """Return the first of these commits that this one reverts, if any."""
        if not self.message:
            return None
        shas = tuple(REVERTED_SHA.findall(self.message))
        if shas:
            return next((commit for commit in commits if commit.sha.startswith(shas)), None)
        pulls = {int(in_title or in_body) for in_title, in_body in REVERTED_PULL.findall(self.message)}
        return next((commit for commit in commits if commit.pull in pulls), None)


@dataclass(frozen=True)
class Revert:
    """A commit, and the later one that reverted it."""

    culprit: TrunkCommitFacts
    by: TrunkCommitFacts


class BranchHistory:
    """A range of a branch's commits, by position.

    A release branch shares its older commits, and their runs, with the default branch.
    """

    def __init__(self, branch: str, commits: Iterable[TrunkCommitFacts] = ()) -> None:
        self.branch = branch
        self.at_position = {commit.position: commit for commit in commits}
        self.positions = {commit.sha: position for position, commit in self.at_position.items()}
        self.tip = max(self.at_position, default=0)

    def between(self, after: int, up_to: int) -> list[TrunkCommitFacts]:
        """Return the commits after one position, up to and including another, oldest first."""
        return [self.at_position[key] for key in range(after + 1, up_to + 1) if key in self.at_position]

    def revert_of(self, suspects: Sequence[TrunkCommitFacts], after: int, up_to: int) -> Revert | None:
        """Return the first revert of any of the suspects between the two positions."""
        for commit in self.between(after, up_to):
            culprit = commit.reverted_among(suspects)
            if culprit:
                return Revert(culprit, commit)
        return None
