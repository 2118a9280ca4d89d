"""Which release branches have each backported change, and which lack it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from django.db.models import Q

from hud.ci.models import PullRequest
from hud.ci.queries.merge_status import LandedCommit, RevertIndex, positioned_commits, pull_outcomes
from hud.core.models import Repository
from hud.releases.models import Backport
from hud.releases.queries.branches import followed_branches, version_order
from ingest.records.comments import BackportState

ON_THE_BRANCH = (BackportState.MERGED, BackportState.NOT_NEEDED)


@dataclass(frozen=True)
class BackportCoverage:
    """The branches that have each change. A change is named by its `Backport.source`."""

    branches: Sequence[str]
    """Every release branch, and any other that a backport targets, in version order."""
    release_branches: frozenset[str]
    originals: Mapping[tuple[str, str], LandedCommit]
    """By change and branch, where the branch has the original itself. The SHA is empty if the commit is not stored."""
    present: Mapping[str, set[str]]
    """By change, the branches that have the original or a merged backport, or need none."""

    def missing(self, branch: str = "") -> set[str]:
        """Return the changes that this branch lacks, or by default that any release branch lacks."""
        wanted = {branch} if branch else self.release_branches
        return {change for change, branches in self.present.items() if not wanted <= branches}


def backport_coverage(repository: Repository) -> BackportCoverage:
    """Find, for every change that has a backport, the branches that have it."""
    originals = dict(_originals(repository))
    present = defaultdict[str, set[str]](set)
    branches = set(followed_branches(repository)) - {repository.default_branch}
    for change, branch, state in Backport.objects.filter(repository=repository).values_list(
        "source", "branch", "state"
    ):
        branches.add(branch)
        present[change].update([branch] if state in ON_THE_BRANCH else [])
    for change, branch in originals:
        present[change].add(branch)
    release_branches = frozenset(filter(repository.is_trunk, branches - {repository.default_branch}))
    return BackportCoverage(sorted(branches, key=version_order), release_branches, originals, present)


def _originals(repository: Repository) -> Iterator[tuple[tuple[str, str], LandedCommit]]:
    """Yield each change and branch where the original was merged, or landed before the branch was cut."""
    own = Backport.objects.filter(repository=repository, source_repository="")
    sources = list(own.values_list("source", "source_pull", "source_sha").distinct())
    by_pull = {pull: change for change, pull, _ in sources if pull}
    by_sha = {sha: change for change, _, sha in sources if sha}
    pulls = list(PullRequest.objects.filter(repository=repository, number__in=own.values("source_pull")).defer("body"))
    outcomes = pull_outcomes(repository, pulls)
    for pull in pulls:
        outcome = outcomes[pull.number]
        if outcome.state == "merged" and pull.number in by_pull:
            landed = outcome.arrivals[-1] if outcome.arrivals else LandedCommit("", "")
            yield (by_pull[pull.number], pull.base_branch), landed
    # A cherry-pick's message names the original's pull request too, and is a backport.
    of_pulls = Q(pull__in=own.values("source_pull")) & ~Q(message__icontains="picked from")
    reverts = RevertIndex(repository)
    for commit in positioned_commits(repository, of_pulls | Q(sha__in=own.values("source_sha"))):
        change = by_sha.get(commit.sha) or by_pull.get(commit.pull or 0)
        if change and not reverts.of(commit):
            yield (change, commit.branch), LandedCommit(commit.sha, "")
