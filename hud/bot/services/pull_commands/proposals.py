"""Applies a landed change, or its reverse, to a branch and opens the pull request: what cherry-pick and revert share.

Each step is saved as it ends, so another try goes on where one was cut off and never opens a second pull request.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from hud.bot.services.command_context import CommandContext, CommandRefusedError
from hud.bot.services.threads import writer_for
from hud.ci.models import PullRequest
from hud.ci.queries.merge_status import pull_outcomes
from hud.core.analysis.markdown import inline_code
from hud.github.services.client import github_for
from hud.sync.services.pulls import store_pull
from ingest.records.git import GitCommit, Signature

SCRATCH_MESSAGE = "Temporary commit of GPU HUD [skip ci]"
TURN_WAIT = timedelta(days=30)
LISTING_WAIT = timedelta(minutes=10)


class Outcome(StrEnum):
    """What applying a change to a branch came to."""

    CREATED = "created"
    CONFLICT = "conflict"
    EMPTY = "empty"
    ALREADY_OPEN = "already open"


class Proposal(NamedTuple):
    """An outcome, with the pull request and its branch if there is one."""

    outcome: str
    branch: str = ""
    pull: int | None = None


@dataclass(frozen=True)
class LandedChange:
    """The commits that landed a change, oldest first. There are several only after GitHub's "rebase and merge"."""

    commits: Sequence[GitCommit]

    @property
    def before(self) -> str:
        """The SHA of the branch's tip before the change."""
        return self.commits[0].parents[0]

    @property
    def last(self) -> GitCommit:
        """The branch's tip after the change."""
        return self.commits[-1]

    @property
    def git_arguments(self) -> str:
        """What names the change to `git cherry-pick` or `git revert`."""
        if len(self.commits) > 1:
            return f"{self.before}..{self.last.sha}"
        return f"-m 1 {self.last.sha}" if len(self.last.parents) > 1 else self.last.sha


@dataclass(frozen=True)
class Patch:
    """The difference between the commit `base` and `tree`, with the commit that should bring it to a branch."""

    base: str
    tree: str
    message: str
    author: Signature | None = None


def landed_sha(context: CommandContext, pull: PullRequest) -> str | None:
    """Return the commit that landed a pull request, or None if none has. Another bot may have pushed it."""
    if pull.merge_commit_sha:
        return pull.merge_commit_sha
    outcome = pull_outcomes(context.repository, [pull])[pull.number]
    if outcome.state == "merged" and not outcome.arrivals:
        context.wait("the commit that landed it", LISTING_WAIT, "the merged commit has not been synced.")
    return outcome.arrivals[-1].sha if outcome.state == "merged" else None


def fetch_change(context: CommandContext, sha: str, *, whole_pull: bool) -> LandedChange:
    """Fetch a commit. With `whole_pull`, add those before it that repeat the pull request's other commits."""
    writer = writer_for(context.repository)
    commits = [writer.git_commit(sha)]
    if not commits[0].parents:
        raise CommandRefusedError("that is the repository's first commit.")
    messages = writer.commit_messages(context.pull_number) if whole_pull and len(commits[0].parents) == 1 else []
    if messages and messages.pop().strip() == commits[0].message.strip():
        for message in reversed(messages):
            parent = writer.git_commit(commits[0].parents[0])
            if parent.message.strip() == message.strip() and len(parent.parents) == 1:
                commits.insert(0, parent)
    return LandedChange(commits)


def wait_for_turn(context: CommandContext) -> None:
    """Wait for earlier commands of the same name on this pull request, so that two workers do not both propose."""
    if context.others_waiting(context.command.word).filter(pk__lt=context.command.pk).exists():
        context.wait("an earlier request", TURN_WAIT, "an earlier request did not finish.")


def propose(
    context: CommandContext,
    patch: Patch,
    target: str,
    branch_name: str,
    describe: Callable[[Proposal], tuple[str, str]],
    drafts_conflict: Callable[[], bool] = lambda: False,
) -> Proposal:
    """Open a pull request that applies the patch to `target`, unless one is open or the patch changes nothing there.

    `describe` gives its title and body. After a conflict, `drafts_conflict` says whether to open a draft with an empty
    commit, for someone to push the resolved change to.
    """
    repository = context.repository
    writer = writer_for(repository)
    branch, open_pull = context.once(f"{target} branch", lambda: _choose_branch(context, branch_name))
    if open_pull:
        return Proposal(Outcome.ALREADY_OPEN, branch, open_pull)
    tip_sha = context.once(f"{target} tip", lambda: writer.ref(f"heads/{target}"))
    if not tip_sha:
        raise CommandRefusedError(f"there is no branch {inline_code(target)}.")
    tip = writer.git_commit(tip_sha)
    tree = _patched_tree(context, patch, target, tip)
    if tree == tip.tree:
        return Proposal(Outcome.EMPTY)
    if not tree and not drafts_conflict():
        return Proposal(Outcome.CONFLICT)

    proposal = Proposal(Outcome.CREATED if tree else Outcome.CONFLICT, branch)
    if tree:
        sha = context.once(f"{target} commit", lambda: writer.create_commit(patch.message, tree, tip.sha, patch.author))
    else:
        message = "Placeholder for a change that conflicts [skip ci]"
        sha = context.once(f"{target} commit", lambda: writer.create_commit(message, tip.tree, tip.sha))
    if not writer.ref(f"heads/{branch}"):
        writer.create_ref(f"heads/{branch}", sha)
    github = github_for(repository)
    opened = github.pulls_from(repository.full_name.partition("/")[0], branch)
    if not opened:
        opened = [github.pull(writer.open_pull(branch, target, *describe(proposal), draft=not tree))]
    store_pull(repository, opened[0])
    return proposal._replace(pull=opened[0].number)


def _choose_branch(context: CommandContext, name: str) -> tuple[str, int | None]:
    """Return a branch name that was never used, numbered if need be, or else one with its open pull request."""
    repository = context.repository
    for branch in itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2))):
        pulls = github_for(repository).pulls_from(repository.full_name.partition("/")[0], branch)
        open_pull = next((pull.number for pull in pulls if pull.state == "open"), None)
        if open_pull or not (pulls or writer_for(repository).ref(f"heads/{branch}")):
            break
    return branch, open_pull


def _patched_tree(context: CommandContext, patch: Patch, target: str, tip: GitCommit) -> str | None:
    """Return the tree of `tip` with the patch applied, or None if it conflicts.

    GitHub cannot cherry-pick, but it can merge. Both trees are committed as children of the patch's base, which makes
    that their merge base, and merged on a temporary branch.
    """
    writer = writer_for(context.repository)
    if patch.tree == tip.tree:
        return tip.tree
    scratch = f"gpu-hud-temporary/{abs(context.command.comment_id)}"
    theirs = context.once("patch", lambda: writer.create_commit(SCRATCH_MESSAGE, patch.tree, patch.base))
    ours = context.once(f"{target} sibling", lambda: writer.create_commit(SCRATCH_MESSAGE, tip.tree, patch.base))

    def merge() -> str | None:
        writer.force_ref(f"heads/{scratch}", ours)
        return writer.merge_into(scratch, theirs, SCRATCH_MESSAGE)

    tree = context.once(f"{target} tree", merge)
    writer.delete_ref(f"heads/{scratch}")
    return tree
