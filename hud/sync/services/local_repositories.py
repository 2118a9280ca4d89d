"""Repositories that GitHub is never asked about. Their commits and pull requests are what their runs say."""

from django.conf import settings
from django.utils import timezone

from hud.ci.models import Commit, PullHead, PullRequest, Run, TrunkCommit
from hud.core import signals
from hud.core.models import Repository
from hud.sync.services.repositories import DEFAULT_HISTORY

DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")


def add_local_repository(name: str, *, private: bool, branch: str = "") -> Repository:
    """`branch` is the first one that is heard of."""
    facts = {
        "full_name": name,
        "local": True,
        "private": private,
        "default_branch": branch if branch in DEFAULT_BRANCHES else DEFAULT_BRANCHES[0],
        "simulated": settings.HUD_SIMULATED,
        "since": timezone.now() - DEFAULT_HISTORY,
    }
    return Repository.objects.get_or_create(slug=name.lower(), defaults=facts)[0]


def add_to_trunk(repository: Repository, branch: str, sha: str) -> None:
    """With no parents to follow, the order of commits is that of their times."""
    line = TrunkCommit.objects.filter(repository=repository, branch=branch)
    commit = Commit.objects.get(repository=repository, sha=sha)
    if line.filter(commit=commit).exists():
        return
    earlier = line.filter(commit__committed_at__lte=commit.committed_at).order_by("-position")
    kept = earlier.values_list("position", flat=True).first() or 0
    later = list(line.filter(position__gt=kept).order_by("position").values_list("commit_id", flat=True))
    line.filter(position__gt=kept).delete()
    TrunkCommit.objects.bulk_create(
        TrunkCommit(repository=repository, branch=branch, position=position, commit_id=key)
        for position, key in enumerate([commit.pk, *later], kept + 1)
    )
    signals.trunk_changed.send(repository=repository, branch=branch)


def record_pull(repository: Repository, run: Run, number: int, target: str, merge_base: str | None) -> None:
    """Its head is the commit of its newest run."""
    target = target or repository.default_branch
    head = {"head_sha": run.sha, "head_branch": run.branch, "base_branch": target, "updated_at": run.created_at}
    commit = Commit.objects.get(repository=repository, sha=run.sha)
    first = {"title": commit.title, "author": commit.author, "state": "open", "created_at": run.created_at}
    pull, _ = PullRequest.objects.get_or_create(repository=repository, number=number, defaults=head | first)
    PullRequest.objects.filter(pk=pull.pk, updated_at__lt=run.created_at).update(**head)
    judged_against = target if repository.is_trunk(target) else repository.default_branch
    PullHead.objects.get_or_create(
        pull=pull, sha=run.sha, defaults={"target_branch": judged_against, "merge_base_sha": merge_base}
    )
