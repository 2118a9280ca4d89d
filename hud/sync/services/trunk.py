"""Changes which branches count as trunk, follows a renamed default branch, and reclassifies what is stored."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Max, Min, Q
from django.utils import timezone

from hud.ci.models import Job, PullHead, PullRequest, Run, TrunkCommit
from hud.core import signals
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.github.services.client import github_for
from hud.sync.services.ancestry import order_trunk
from hud.sync.services.pulls import update_target_branches
from hud.sync.services.rejudging import request_rejudging
from ingest.parsers.refs import COMMIT_EVENTS, PULL_TAG
from ingest.records.ci import Origin
from ingest.sources.errors import SourceError

OF_A_BRANCH = Q(from_fork=False) & (
    Q(origin__in=(Origin.TRUNK, Origin.BRANCH)) | Q(origin=Origin.PULL, event__in=COMMIT_EVENTS)
)
"""Runs of the repository's own branches. A push counts as its open pull request's until its branch is trunk."""


@transaction.atomic
def reclassify_branches(before: Repository, repository: Repository) -> None:
    """Update the runs, jobs, commits and pull requests of each branch that became trunk, or stopped being trunk."""
    names = set(Run.objects.filter(OF_A_BRANCH, repository=repository).values_list("branch", flat=True).distinct())
    names.update(PullRequest.objects.filter(repository=repository).values_list("base_branch", flat=True).distinct())
    changed = [name for name in names if before.is_trunk(name) != repository.is_trunk(name)]
    for name in changed:
        if not PULL_TAG.fullmatch(name):
            _reclassify(repository, name)
    if changed:
        request_rejudging(repository)


def _reclassify(repository: Repository, branch: str) -> None:
    """Make what is stored of one branch agree with whether it is trunk."""
    origin = Origin.TRUNK if repository.is_trunk(branch) else Origin.BRANCH
    runs = Run.objects.filter(OF_A_BRANCH, repository=repository, branch=branch)
    Job.objects.filter(run__in=runs).update(origin=origin, pull=None)
    runs.update(origin=origin, pull=None)
    if origin == Origin.BRANCH:
        TrunkCommit.objects.filter(repository=repository, branch=branch).delete()
    elif repository.local:
        order_trunk(repository, branch, runs.order_by("created_at").values_list("sha", flat=True))
    else:
        queue.requeue([queue.new_work(repository, WorkKind.COMMITS, branch, Priority.LISTING)])
    _retarget(repository, Q(base_branch=branch))


def _retarget(repository: Repository, which: Q) -> None:
    """Have these pull requests judged against the branch that is now their trunk."""
    pulls = PullRequest.objects.filter(which, repository=repository)
    if repository.local:
        for base in set(pulls.values_list("base_branch", flat=True)):
            target = base if repository.is_trunk(base) else repository.default_branch
            PullHead.objects.filter(pull__in=pulls.filter(base_branch=base)).update(target_branch=target)
    else:
        for batch in batches(pulls.values_list("number", flat=True)):
            update_target_branches(repository, batch)


def continues_default_branch(repository: Repository, branch: str) -> bool:
    """Return whether a branch goes on where the default branch's stored history ends, as after a rename."""
    if repository.local:
        runs = Run.objects.on_any_branch().filter(repository=repository)
        last = runs.filter(branch=repository.default_branch).aggregate(at=Max("created_at"))["at"]
        first = runs.filter(branch=branch).aggregate(at=Min("created_at"))["at"]
        return not (last and first) or last <= first
    history = TrunkCommit.objects.filter(repository=repository)
    tip = history.filter(branch=repository.default_branch).order_by("-position").values_list("commit__sha").first()
    if not tip:
        return True
    try:
        return github_for(repository).compare(branch, tip[0]).merge_base.sha == tip[0]
    except SourceError as error:
        if error.status not in (404, 422):
            raise
        return False


def change_default_branch(repository: Repository, branch: str) -> None:
    """Make another branch the default one. It takes over the old one's history if it continues it.

    Otherwise the old one stays trunk, so that its incidents stay in view.
    """
    old = repository.default_branch
    if branch == old:
        return
    is_renamed = continues_default_branch(repository, branch)
    with transaction.atomic():
        repository.default_branch = branch
        if not is_renamed and not repository.is_trunk(old):
            repository.release_branches = [*repository.release_branches, old]
        repository.save(update_fields=["default_branch", "release_branches"])
        if is_renamed:
            _take_over(repository, old)
        _reclassify(repository, branch)
        _retarget(repository, Q())
        request_rejudging(repository)


def _take_over(repository: Repository, old: str) -> None:
    """Move the runs, commits and pull requests of the default branch's old name to its present one."""
    new = repository.default_branch
    repository.former_branches[old] = timezone.now().timestamp()
    repository.former_branches.pop(new, None)
    repository.save(update_fields=["former_branches"])
    runs = Run.objects.on_any_branch().filter(repository=repository, branch=old)
    Job.objects.filter(run__in=runs).update(branch=new)
    runs.update(branch=new)
    history = TrunkCommit.objects.filter(repository=repository)
    history.filter(branch=new).delete()
    history.filter(branch=old).update(branch=new)
    PullRequest.objects.filter(repository=repository, base_branch=old).update(base_branch=new)
    PullHead.objects.filter(pull__repository=repository, target_branch=old).update(target_branch=new)
    signals.branch_renamed.send(repository=repository, old=old, new=new)


def clean_branches(texts: Sequence[str]) -> list[str]:
    """Return the branch names or globs that were typed, one or several to a line."""
    words = " ".join(texts).replace(",", " ").replace(";", " ").split()
    return list(dict.fromkeys(word.removeprefix("refs/heads/").removeprefix("origin/") for word in words))
