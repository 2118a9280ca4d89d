"""Orders a branch's commits when only some of their parents are known."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple


class CommitLink(NamedTuple):
    """A commit's time, and its first parent where known."""

    at: datetime
    parent: str | None


def order_commits(members: Sequence[str], links: Mapping[str, CommitLink]) -> list[str]:
    """Return the SHAs of a branch's `members`, and of the ancestors between them, oldest first.

    A parent comes before its child. Otherwise the order is by time, and then as given.
    """
    is_member = set(members)
    ordered: dict[str, None] = {}
    for member in sorted(members, key=lambda sha: links[sha].at):
        walked: dict[str, None] = {}
        sha: str | None = member
        while sha is not None and sha in links and sha not in ordered and sha not in walked:
            walked[sha] = None
            sha = links[sha].parent
        chain = list(walked)
        if sha not in ordered:
            # It does not join the history so far, so only what is newer than that lies between.
            previous = next(reversed(ordered), None)
            while chain[-1] not in is_member and (previous is None or links[chain[-1]].at < links[previous].at):
                chain.pop()
        ordered.update(dict.fromkeys(reversed(chain)))
    return list(ordered)
