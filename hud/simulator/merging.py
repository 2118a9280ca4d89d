"""What GitHub does to a pull request's commits: merging, rebasing, and the merge queue."""

from datetime import datetime

from hud.simulator.entities import Commit, Pull
from hud.simulator.objects import MergeConflictError
from hud.simulator.world import World


def base_tip(world: World, pull: Pull) -> Commit:
    """Return the newest commit of a pull request's base branch."""
    return world.tip(pull.base_branch) or pull.base_commit


def own_commits(world: World, pull: Pull) -> list[Commit]:
    """Return the commits that a pull request adds to its base, oldest first."""
    base = world.tip(pull.base_branch, pull.head.at) if pull.closed_at else base_tip(world, pull)
    on_base = set(world.objects.ancestors(base or pull.base_commit))
    return [commit for commit in reversed(world.objects.ancestors(pull.head)) if commit not in on_base]


def is_behind(world: World, pull: Pull) -> bool:
    """Return whether the base branch has commits that the head lacks."""
    return base_tip(world, pull) not in world.objects.ancestors(pull.head)


def has_conflict(world: World, pull: Pull) -> bool:
    """Return whether the head conflicts with its base branch."""
    try:
        world.objects.merge(base_tip(world, pull), pull.head)
    except MergeConflictError:
        return True
    return False


def merge_pull(world: World, pull: Pull, at: datetime, method: str) -> Commit:
    """Merge a pull request by `squash`, `merge` or `rebase`, and return its base's new tip."""
    commit = _merge_commit(world, pull, at, method)
    world.set_branch(pull.base_branch, commit)
    pull.merge_commit = commit
    pull.closed_at = at
    return commit


def rebase_pull(world: World, pull: Pull, at: datetime) -> Commit:
    """Replay a pull request's commits on its base branch, and return its new head."""
    head = _replay(world, pull, at)
    world.set_branch(pull.head_branch, head)
    pull.heads.append(head)
    return head


def enqueue_pull(world: World, pull: Pull, at: datetime) -> Commit:
    """Put a pull request in the merge queue, and return the commit of its merge group."""
    pull.queue_branch = f"gh-readonly-queue/{pull.base_branch}/pr-{pull.number}-{base_tip(world, pull).sha}"
    commit = _merge_commit(world, pull, at, "squash")
    world.set_branch(pull.queue_branch, commit)
    return commit


def dequeue_pull(world: World, pull: Pull) -> None:
    """Take a pull request out of the merge queue."""
    world.set_branch(pull.queue_branch, None)
    pull.queue_branch = ""


def _merge_commit(world: World, pull: Pull, at: datetime, method: str) -> Commit:
    if method == "rebase":
        return _replay(world, pull, at)
    tip = base_tip(world, pull)
    tree = world.objects.merge(tip, pull.head)
    if method == "squash":
        return world.objects.commit_tree(at, [tip], f"{pull.title} (#{pull.number})", pull.author, tree)
    message = f"Merge pull request #{pull.number} from {pull.branch}\n\n{pull.title}"
    return world.objects.commit_tree(at, [tip, pull.head], message, pull.author, tree)


def _replay(world: World, pull: Pull, at: datetime) -> Commit:
    """Apply each of a pull request's commits to its base branch's tip, and return the last new commit."""
    objects = world.objects
    tip = base_tip(world, pull)
    for commit in own_commits(world, pull):
        if len(commit.parents) == 1:
            # As the commit's sibling, the tip's tree merges with this one commit's changes alone.
            sibling = objects.commit_tree(at, [world.commits[commit.parents[0]]], "", "git", objects.tree_of(tip))
            tip = objects.commit_tree(at, [tip], commit.message, commit.author, objects.merge(sibling, commit))
    return tip
