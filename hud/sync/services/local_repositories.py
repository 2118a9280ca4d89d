"""Repositories that GitHub is never asked about. Their commits and pull requests are what their runs say."""

from django.conf import settings
from django.utils import timezone

from hud.ci.models import Commit, PullHead, PullRequest, Run, TrunkCommit
from hud.core.models import Repository
from hud.sync.services.ancestry import order_trunk
from hud.sync.services.repositories import DEFAULT_HISTORY

DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")


def add_local_repository(name: str, *, private: bool, branch: str = "") -> Repository:
    """Return the repository with this name, creating it as a local one if it is new.

    `branch` is that of its first run, and becomes the default branch if it has a usual name for one.
    """
    facts = {
        "full_name": name,
        "local": True,
        "private": private,
        "default_branch": branch if branch in DEFAULT_BRANCHES else DEFAULT_BRANCHES[0],
        "simulated": settings.HUD_SIMULATED,
        "since": timezone.now() - DEFAULT_HISTORY,
    }
    repository, _ = Repository.objects.get_or_create(slug=name.lower(), defaults=facts)
    return repository


def add_to_trunk(repository: Repository, branch: str, sha: str) -> None:
    """Insert a stored commit into the branch's history, unless it is there."""
    if not TrunkCommit.objects.filter(repository=repository, branch=branch, commit__sha=sha).exists():
        order_trunk(repository, branch, [sha])


def record_pull(repository: Repository, run: Run, number: int, target: str, merge_base: str | None) -> None:
    """Create or update the pull request that the run tests. Its head is the commit of its newest run."""
    target = target or repository.default_branch
    head = {"head_sha": run.sha, "head_branch": run.branch, "base_branch": target, "updated_at": run.created_at}
    commit = Commit.objects.get(repository=repository, sha=run.sha)
    initial = {"title": commit.title, "author": commit.author, "state": "open", "created_at": run.created_at}
    pull, _ = PullRequest.objects.get_or_create(repository=repository, number=number, defaults=head | initial)
    PullRequest.objects.filter(pk=pull.pk, updated_at__lt=run.created_at).update(**head)
    judged_against = target if repository.is_trunk(target) else repository.default_branch
    PullHead.objects.get_or_create(
        pull=pull, sha=run.sha, defaults={"target_branch": judged_against, "merge_base_sha": merge_base}
    )
