"""Queues branch and backport updates."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Q

from hud.ci.analysis.branch_history import parse_revert_message
from hud.ci.models import PullRequest
from hud.core.models import Repository, Work
from hud.core.models.work import BACKFILL_PENALTY, Priority, WorkKind
from hud.core.services import queue
from hud.core.services.conventions import conventions
from hud.releases.models import Backport, BranchSummary
from hud.releases.queries.branches import bot_accounts, followed_branches, related_repositories
from hud.triage.models import Bookmark
from ingest.parsers.bot_comments import cherry_picked_shas, source_of_pull
from ingest.records.ci import CommitRecord

NEW_COMMENTS = "new"
COOLDOWN_CURSOR = "branches compared again"
"""The name of the cursor with the time before which a round of triage starts no new comparison."""
AFTER_TRIAGE = 2 * BACKFILL_PENALTY + 1


def poll_releases(repository: Repository) -> None:
    """Queue the listings of release branches' commits and of bots' comments.

    Each of these requests is free while nothing changes.
    """
    branches = set(followed_branches(repository)) - {repository.default_branch}
    queue.requeue(branch_commits_work(repository, branch) for branch in branches)
    if bot_accounts(repository):
        queue.requeue([queue.new_work(repository, WorkKind.COMMENTS, NEW_COMMENTS, Priority.PULL)])


def branch_commits_work(repository: Repository, branch: str) -> Work:
    """Return the work item that lists a branch's commits."""
    return queue.new_work(repository, WorkKind.COMMITS, branch, Priority.LISTING)


def pulls_stored(repository: Repository, pulls: Sequence[PullRequest]) -> None:
    """Follow the release branches that these pull requests target, and rebuild the backports if any is involved."""
    if not pulls:
        return
    # A release branch on which no workflow runs has a history all the same.
    bases = {pull.base_branch for pull in pulls} - {repository.default_branch}
    tracked = {name for name in bases if repository.is_trunk(name) and repository.scope.has_branch(name)}
    if tracked:
        queue.enqueue(branch_commits_work(repository, name) for name in tracked - set(followed_branches(repository)))
    numbers = [pull.number for pull in pulls]
    involved = Backport.objects.filter(Q(pull__in=numbers) | Q(source_pull__in=numbers), repository=repository)
    if any(map(_may_be_backport, pulls)) or involved.exists():
        backports_changed(repository)


def _may_be_backport(pull: PullRequest) -> bool:
    """Return whether the pull request's branch name or description names an original."""
    return bool(source_of_pull(pull.head_branch, pull.body, conventions().bots) or cherry_picked_shas(pull.body))


def line_changed(repository: Repository, branch: str, added: Sequence[CommitRecord]) -> None:
    """Queue a rebuild of the backports that a branch's new commits may affect, in any repository.

    A new commit on the default branch matters if it may be a pick, or the original of one.
    """
    has_pick_or_revert = any(
        cherry_picked_shas(commit.message) or any(parse_revert_message(commit.message)) for commit in added
    )
    if has_pick_or_revert or branch != repository.default_branch:
        backports_changed(repository)
    shas = [commit.sha for commit in added[:500]]
    waiting = Backport.objects.filter(source_pull=None, source_sha__in=shas).values("repository_id")
    for other in Repository.objects.filter(pk__in=waiting):
        backports_changed(other)


def backports_changed(repository: Repository) -> None:
    """Queue a rebuild of the repository's backports."""
    queue.requeue([queue.new_work(repository, WorkKind.BACKPORTS, "", Priority.REVIEW, needs_github=False)])


def results_changed(repository: Repository) -> None:
    """Queue a comparison of the branches after a round of triage, to start once any cooldown is over."""
    if has_branches_to_compare(repository) or BranchSummary.objects.filter(repository=repository).exists():
        cooldown_end = Bookmark.read(repository, COOLDOWN_CURSOR)
        not_before = datetime.fromisoformat(cooldown_end) if cooldown_end else None
        request_branch_comparison(repository, not_before=not_before)


def request_branch_comparison(repository: Repository, not_before: datetime | None = None) -> None:
    """Queue a rebuild of the branch summaries, to run after any pending triage."""
    work = queue.new_work(repository, WorkKind.BRANCHES, "", Priority.REVIEW, needs_github=False)
    work.priority = AFTER_TRIAGE
    if not_before:
        work.due_at = max(work.due_at, not_before)
    queue.requeue([work])


def has_branches_to_compare(repository: Repository) -> bool:
    """Return whether the repository has a release branch, or a stored upstream or fork."""
    release_branches = set(followed_branches(repository)) - {repository.default_branch}
    return bool(release_branches) or len(related_repositories(repository)) > 1
