"""What a run tested, from its event and ref, and which pull request a commit landed."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ingest.records.ci import Origin, RunRecord

# At most nine digits, since a tag made by hand ends in a SHA that may have no letters.
PULL_TAG = re.compile(r"ciflow/.+/(\d{1,9})")
TRUNK_TAG = re.compile(r"trunk/[0-9a-f]{40}")
RESOLVED_TRAILER = re.compile(
    r"^Pull Request resolved: (?:https?://[^/\s]+/)?([\w.-]+/[\w.-]+)(?:/pull/|#)(\d{1,9})\s*$",
    re.MULTILINE | re.IGNORECASE,
)
MERGE_TITLE = re.compile(r"^Merge pull request #(\d{1,9}) |\(#(\d{1,9})\)$")
COMMIT_EVENTS = ("push", "schedule", "workflow_dispatch")
MERGE_GROUP_EVENT = "merge_group"
MERGE_GROUP_PREFIX = "gh-readonly-queue/"
MERGE_GROUP_BRANCH = re.compile(rf"{MERGE_GROUP_PREFIX}.+/pr-(\d{{1,9}})-[0-9a-f]+")
DISPATCH_BRANCH_PREFIX = "gpu-hud/run/"
"""Of the branches on which we run chosen tests at a chosen commit. Their runs are no results of that commit."""
BISECTION_BRANCH_PREFIX = f"{DISPATCH_BRANCH_PREFIX}bisect/"


@dataclass(frozen=True)
class RunTarget:
    """What a run tested: the kind of ref, its branch and, if known, its pull request."""

    origin: Origin
    branch: str
    pull: int | None = None


def run_target(run: RunRecord, default_branch: str, is_trunk: Callable[[str], bool]) -> RunTarget:
    """Return what a run tested, going by its event and its ref."""
    # With several open pull requests on one branch, the list cannot say which this run was for.
    open_pull = run.open_pulls[0] if len(run.open_pulls) == 1 and not run.from_fork else None
    if run.event.startswith("pull_request"):
        return RunTarget(Origin.PULL, run.branch, open_pull)
    if run.event == MERGE_GROUP_EVENT and merge_group_pull(run.branch):
        return RunTarget(Origin.PULL, run.branch, merge_group_pull(run.branch))
    if run.event not in COMMIT_EVENTS or run.from_fork or is_dispatch_branch(run.branch):
        return RunTarget(Origin.OTHER, run.branch)
    tag = PULL_TAG.fullmatch(run.branch)
    if tag:
        return RunTarget(Origin.PULL, run.branch, int(tag[1]))
    if TRUNK_TAG.fullmatch(run.branch):
        return RunTarget(Origin.TRUNK, default_branch)
    if is_trunk(run.branch):
        return RunTarget(Origin.TRUNK, run.branch)
    return RunTarget(Origin.PULL, run.branch, open_pull) if open_pull else RunTarget(Origin.BRANCH, run.branch)


def merge_group_pull(branch: str) -> int | None:
    """Return the number of the pull request whose merge group is on this branch, or None for any other branch."""
    match = MERGE_GROUP_BRANCH.fullmatch(branch)
    return int(match[1]) if match else None


def is_dispatch_branch(branch: str) -> bool:
    """Return whether the branch was made for a bisection's or a burn-in's run."""
    return branch.startswith(DISPATCH_BRANCH_PREFIX)


def landed_pull(message: str, names: Collection[str] = ()) -> int | None:
    """Return the number of the pull request that a commit landed, going by its message, or None.

    A cherry-pick keeps its original's trailer, so only trailers for a repository in `names` count, if any are given.
    """
    match = MERGE_TITLE.search(message.partition("\n")[0].strip())
    in_title = int(match[1] or match[2]) if match else None
    trailers = resolved_pulls(message)
    if not trailers or (in_title and in_title not in (number for _, number in trailers)):
        return in_title
    numbers = [number for name, number in trailers if not names or name in names]
    return numbers[-1] if numbers else None


def resolved_pulls(message: str) -> list[tuple[str, int]]:
    """Return the repository, in lower case, and number of each trailer that PyTorch's merge bot added."""
    return [(name.lower(), int(number)) for name, number in RESOLVED_TRAILER.findall(message)]
