"""The first-parent line of a trunk branch."""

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
    """The first digits of the commit that it reverts, or failing that the pull request."""
    sha = REVERTED_SHA.search(message)
    if sha:
        return sha[1][:SHORT_SHA_LENGTH], None
    pull = REVERTED_PULL.search(message)
    return None, int(pull[1] or pull[2]) if pull else None


@dataclass(frozen=True, slots=True)
class TrunkCommitFacts:
    """A commit on the line."""

    position: int
    sha: str
    at: datetime
    author: str = ""
    pull: int | None = None
    message: str = ""
    """Needed only if it may be a revert."""

    @property
    def is_revert(self) -> bool:
        return bool(REVERTED_SHA.search(self.message) or REVERTED_PULL.search(self.message))

    def reverted_among(self, commits: Sequence["TrunkCommitFacts"]) -> "TrunkCommitFacts | None":
        if not self.message:
            return None
        shas = tuple(REVERTED_SHA.findall(self.message))
        if shas:
            return next((commit for commit in commits if commit.sha.startswith(shas)), None)
        pulls = {int(in_title or in_body) for in_title, in_body in REVERTED_PULL.findall(self.message)}
        return next((commit for commit in commits if commit.pull in pulls), None)


@dataclass(frozen=True)
class Revert:
    culprit: TrunkCommitFacts
    by: TrunkCommitFacts


class BranchHistory:
    """A stretch of a branch. A release branch shares its older commits, and their runs, with the default branch."""

    def __init__(self, branch: str, commits: Iterable[TrunkCommitFacts] = ()) -> None:
        self.branch = branch
        self.at_position = {commit.position: commit for commit in commits}
        self.positions = {commit.sha: position for position, commit in self.at_position.items()}
        self.tip = max(self.at_position, default=0)

    def between(self, after: int, up_to: int) -> list[TrunkCommitFacts]:
        return [self.at_position[key] for key in range(after + 1, up_to + 1) if key in self.at_position]

    def revert_of(self, suspects: Sequence[TrunkCommitFacts], after: int, up_to: int) -> Revert | None:
        for commit in self.between(after, up_to):
            culprit = commit.reverted_among(suspects)
            if culprit:
                return Revert(culprit, commit)
        return None
