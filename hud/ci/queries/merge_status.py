"""Whether a change is on its branch: merged by GitHub or landed by a bot, and perhaps reverted since."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import Q

from hud.ci.analysis.branch_history import SHORT_SHA_LENGTH
from hud.ci.models import Commit, PullRequest
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches

MERGED_LABEL = "merged"
REVERTED_LABEL = "reverted"
"""PyTorch's bot closes a pull request with the first. After a revert it opens it again, and adds the second."""
POSITION_FIELDS = ("sha", "pull", "trunkcommit__branch", "trunkcommit__position")


class PositionedCommit(NamedTuple):
    """A commit at its position on one trunk branch."""

    sha: str
    pull: int | None
    branch: str
    position: int


class LandedCommit(NamedTuple):
    """A commit that landed a pull request, and the SHA of its revert, or nothing."""

    sha: str
    reverted_by: str


@dataclass(frozen=True)
class PullOutcome:
    """What became of a pull request."""

    state: str
    """`open`, `closed`, `merged` or `reverted`."""
    arrivals: list[LandedCommit]
    """The commits that landed it, oldest first."""


class RevertIndex:
    """A repository's reverts, which are few enough to read at once."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository

    @cached_property
    def _by_target(self) -> dict[str | int, list[PositionedCommit]]:
        """The reverts on trunk branches, by the short SHA or the pull request that each reverts."""
        reverts = Commit.objects.filter(
            Q(reverts_sha__isnull=False) | Q(reverts_pull__isnull=False), repository=self.repository
        )
        rows = reverts.values_list("reverts_sha", "reverts_pull", *POSITION_FIELDS)
        by_target: dict[str | int, list[PositionedCommit]] = {}
        for reverts_sha, reverts_pull, sha, pull, branch, position in rows:
            if branch:
                target = reverts_sha or reverts_pull or 0
                by_target.setdefault(target, []).append(PositionedCommit(sha, pull, branch, position))
        return by_target

    def of(self, commit: PositionedCommit) -> str:
        """Return the SHA of the commit's revert on its branch, or nothing. A reverted revert does not count."""
        named = [*self._by_target.get(commit.sha[:SHORT_SHA_LENGTH], ()), *self._by_target.get(commit.pull or 0, ())]
        later = (item for item in named if item.branch == commit.branch and item.position > commit.position)
        return next((revert.sha for revert in later if not self.of(revert)), "")


def positioned_commits(repository: Repository, which: Q) -> list[PositionedCommit]:
    """Return the commits that match `which`, once for each trunk branch that has them, oldest first."""
    rows = Commit.objects.filter(which, repository=repository).values_list(*POSITION_FIELDS)
    commits = [PositionedCommit(sha, pull, branch, position) for sha, pull, branch, position in rows if branch]
    return sorted(commits, key=lambda commit: commit.position)


def reverted_commit(revert: Commit) -> Commit | None:
    """Return the commit that this one reverts, if that is stored."""
    earlier = Commit.objects.filter(repository_id=revert.repository_id, committed_at__lte=revert.committed_at)
    if revert.reverts_sha:
        return earlier.filter(sha__startswith=revert.reverts_sha).first()
    if revert.reverts_pull:
        return earlier.filter(pull=revert.reverts_pull).exclude(pk=revert.pk).order_by("committed_at").last()
    return None


def pull_outcomes(repository: Repository, pulls: Collection[PullRequest]) -> dict[int, PullOutcome]:
    """Return what became of each pull request, by its number."""
    reverts = RevertIndex(repository)
    outcomes = {}
    for batch in batches(pulls, 400):
        by_sha = {pull.merge_commit_sha: pull.number for pull in batch if pull.merge_commit_sha}
        commits = positioned_commits(repository, Q(pull__in=[pull.number for pull in batch]) | Q(sha__in=by_sha))
        # GitHub's word on which commit merged a pull request wins over the commit's message.
        commits = [commit._replace(pull=by_sha.get(commit.sha, commit.pull)) for commit in commits]
        by_pull = group_by(commits, lambda commit: commit.pull)
        for pull in batch:
            target = pull.base_branch if repository.is_trunk(pull.base_branch) else repository.default_branch
            on_target = (commit for commit in by_pull.get(pull.number, ()) if commit.branch == target)
            outcomes[pull.number] = _outcome(
                pull, (LandedCommit(commit.sha, reverts.of(commit)) for commit in on_target)
            )
    return outcomes


def _outcome(pull: PullRequest, landed: Iterable[LandedCommit]) -> PullOutcome:
    """Decide by the commits that landed it, or without any by its state and labels."""
    commits = list(landed)
    labels = {label.lower() for label in pull.labels}
    if commits:
        return PullOutcome("reverted" if commits[-1].reverted_by else "merged", commits)
    if pull.state == "open":
        return PullOutcome("reverted" if {MERGED_LABEL, REVERTED_LABEL} <= labels else "open", [])
    return PullOutcome("merged" if pull.merged_at or MERGED_LABEL in labels else "closed", [])
