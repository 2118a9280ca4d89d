"""Reads stretches of trunk branches, and finds the jobs that new commits give a place on them."""

from collections.abc import Collection, Iterable

from django.db.models import Case, F, Q, TextField, Value, When

from hud.ci.analysis.branch_history import BranchHistory, TrunkCommitFacts
from hud.ci.models import Commit, Job, PullHead, PullRequest, TrunkCommit
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import DAY, JobFacts
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import Bookmark, Change, Incident
from ingest.records.ci import COMPLETED, Origin


def read_branch_histories(repository: Repository, jobs: Collection[JobFacts]) -> dict[str, BranchHistory]:
    """Of each branch, the stretch that holds these jobs' commits and merge bases."""
    branches = {job.branch if job.on_trunk else job.target for job in jobs} - {""}
    shas = {sha for job in jobs if (sha := job.sha if job.on_trunk else job.base)}
    return {branch: read_branch_history(repository, branch, shas) for branch in branches}


def read_branch_history(
    repository: Repository, branch: str, shas: Iterable[str], *, to_tip: bool = False
) -> BranchHistory:
    line = TrunkCommit.objects.filter(repository=repository, branch=branch)
    positions: list[int] = []
    for batch in batches(shas):
        commits = Commit.objects.filter(repository=repository, sha__in=batch).values_list("id", flat=True)
        placed = TrunkCommit.objects.filter(commit_id__in=list(commits)).values_list("branch", "position")
        positions += [position for name, position in placed if name == branch]
    if not positions:
        return BranchHistory(branch)
    stretch = line.filter(position__gte=min(positions), **({} if to_tip else {"position__lte": max(positions)}))
    may_revert = When(commit__message__icontains="revert", then=F("commit__message"))
    rows = stretch.annotate(text=Case(may_revert, default=Value(""), output_field=TextField())).values_list(
        "position", "commit__sha", "commit__committed_at", "commit__author", "commit__pull", "text"
    )
    return BranchHistory(branch, (TrunkCommitFacts(*row) for row in rows))


def merge_positions(repository: Repository, pulls: Collection[int]) -> dict[tuple[int, str], list[int]]:
    """By pull request and branch, the positions at which it was merged."""
    commits = Commit.objects.filter(repository=repository)
    pull_of = dict(commits.filter(pull__in=pulls).values_list("id", "pull"))
    merged = PullRequest.objects.filter(repository=repository, number__in=pulls).exclude(merged_at=None)
    by_sha = dict(merged.values_list("merge_commit_sha", "number"))
    pull_of |= {key: by_sha[sha] for key, sha in commits.filter(sha__in=by_sha).values_list("id", "sha")}
    found: dict[tuple[int, str], list[int]] = {}
    for key, branch, position in TrunkCommit.objects.filter(commit_id__in=pull_of).values_list(
        "commit_id", "branch", "position"
    ):
        found.setdefault((pull_of[key] or 0, branch), []).append(position)
    return found


def mark_jobs_after_new_commits(repository: Repository, branch: str) -> None:
    """Notes what the branch's new commits can change."""
    line = TrunkCommit.objects.filter(repository=repository, branch=branch)
    tip = line.order_by("-position").values_list("position", "commit__sha").first()
    name = f"line {branch}"
    known = Bookmark.objects.filter(repository=repository, name=name).values_list("place", flat=True).first()
    regressions = Incident.objects.filter(repository=repository, kind=IncidentKind.REGRESSION, branch=branch)
    if known and line.filter(position=known[0], commit__sha=known[1]).exists():
        jobs = _jobs_on(repository, list(line.filter(position__gt=known[0]).values_list("commit_id", flat=True)))
        regressions = regressions.filter(Q(resolved_at=None) | Q(awaits_files=True))
    else:
        jobs = _jobs_of_branch(repository, branch)
    changes = [Change(repository=repository, kind=Change.Kind.JOB, key=str(key)) for key in jobs]
    changes += [
        Change(repository=repository, kind=Change.Kind.PROBLEM, key=problem, at=at)
        for problem, at in regressions.filter(withdrawn=False).values_list("problem", "problem_from")
    ]
    for batch in batches(changes):
        Change.objects.bulk_create(batch)
    Bookmark.objects.update_or_create(repository=repository, name=name, defaults={"place": list(tip or ())})


def _jobs_on(repository: Repository, commit_ids: Collection[int]) -> set[int]:
    """The jobs that ran on these commits, and the failed ones that were based on them."""
    finished = Job.objects.filter(repository=repository, status=COMPLETED).values_list("id", flat=True)
    found: set[int] = set()
    for batch in batches(commit_ids):
        commits = dict(Commit.objects.filter(id__in=batch).values_list("sha", "committed_at"))
        heads = PullHead.objects.filter(pull__repository=repository, merge_base_sha__in=commits)
        found.update(finished.filter(sha__in=[*commits, *heads.values_list("sha", flat=True)]))
        found.update(finished.filter(failed=True, created_at__gte=min(commits.values()) - DAY, merged_onto__in=commits))
    return found


def _jobs_of_branch(repository: Repository, branch: str) -> set[int]:
    """Those with failures, after the line was first listed, or rewritten."""
    heads = PullHead.objects.filter(pull__repository=repository, target_branch=branch).values("sha")
    jobs = Job.objects.filter(Q(origin=Origin.TRUNK, branch=branch) | Q(sha__in=heads), repository=repository)
    return set(jobs.filter(failures__isnull=False).values_list("id", flat=True))
