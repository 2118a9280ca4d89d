"""Reads the commits of trunk branches, and finds the jobs whose verdicts new commits can change."""

from collections.abc import Collection, Iterable

from django.db.models import Case, F, Q, TextField, Value, When

from hud.ci.analysis.branch_history import BranchHistory, TrunkCommitFacts
from hud.ci.models import Commit, Job, PullHead, PullRequest, TrunkCommit
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import DAY, JobFacts
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import Bookmark, Change, Incident
from ingest.records.ci import Origin


def read_branch_histories(repository: Repository, jobs: Collection[JobFacts]) -> dict[str, BranchHistory]:
    """Return, by branch, the part of its history that contains these jobs' commits and merge bases."""
    branches = {job.branch if job.on_trunk else job.target for job in jobs} - {""}
    bases = (job.sha if job.on_trunk else job.base for job in jobs)
    shas = {sha for sha in bases if sha}
    return {branch: read_branch_history(repository, branch, shas) for branch in branches}


def read_branch_history(
    repository: Repository, branch: str, shas: Iterable[str], *, to_tip: bool = False
) -> BranchHistory:
    """Return a branch's commits from the oldest of `shas` to the newest or, with `to_tip`, to the branch's tip."""
    trunk = TrunkCommit.objects.filter(repository=repository, branch=branch)
    positions: list[int] = []
    for batch in batches(shas):
        commits = Commit.objects.filter(repository=repository, sha__any=batch).values_list("id", flat=True)
        on_branches = TrunkCommit.objects.filter(commit__id__any=list(commits)).values_list("branch", "position")
        positions += [position for name, position in on_branches if name == branch]
    if not positions:
        return BranchHistory(branch)
    wanted = trunk.filter(position__gte=min(positions))
    if not to_tip:
        wanted = wanted.filter(position__lte=max(positions))
    may_revert = When(commit__message__icontains="revert", then=F("commit__message"))
    rows = wanted.annotate(text=Case(may_revert, default=Value(""), output_field=TextField())).values_list(
        "position", "commit__sha", "commit__committed_at", "commit__author", "commit__pull", "text", "commit__parent"
    )
    facts = []
    previous = None
    for position, sha, at, author, pull, message, parent in rows.order_by("position"):
        follows_gap = parent != previous if parent else repository.local
        facts.append(TrunkCommitFacts(position, sha, at, author, pull, message, follows_gap))
        previous = sha
    return BranchHistory(branch, facts)


def merge_positions(repository: Repository, pulls: Collection[int]) -> dict[tuple[int, str], list[int]]:
    """Return the positions at which the pull requests were merged, by pull request and branch."""
    commits = Commit.objects.filter(repository=repository)
    pull_of = dict(commits.filter(pull__in=pulls).values_list("id", "pull"))
    merged = PullRequest.objects.filter(repository=repository, number__in=pulls).exclude(merged_at=None)
    by_sha = dict(merged.values_list("merge_commit_sha", "number"))
    pull_of |= {commit_id: by_sha[sha] for commit_id, sha in commits.filter(sha__in=by_sha).values_list("id", "sha")}
    positions: dict[tuple[int, str], list[int]] = {}
    for commit_id, branch, position in TrunkCommit.objects.filter(commit_id__in=pull_of).values_list(
        "commit_id", "branch", "position"
    ):
        positions.setdefault((pull_of[commit_id] or 0, branch), []).append(position)
    return positions


def mark_jobs_after_new_commits(repository: Repository, branch: str) -> None:
    """Mark for triage the jobs and regressions that the branch's new commits can change.

    A cursor holds the position and SHA of the last tip. If that commit is gone, the whole branch is marked.
    """
    trunk = TrunkCommit.objects.filter(repository=repository, branch=branch)
    tip = trunk.order_by("-position").values_list("position", "commit__sha").first()
    name = f"line {branch}"
    cursor = Bookmark.read(repository, name)
    regressions = Incident.objects.filter(repository=repository, kind=IncidentKind.REGRESSION, branch=branch)
    last_position, last_sha = cursor or (0, "")
    if cursor and trunk.filter(position=last_position, commit__sha=last_sha).exists():
        new_commits = list(trunk.filter(position__gt=last_position).values_list("commit_id", flat=True))
        jobs = _jobs_on(repository, new_commits)
        regressions = regressions.filter(Q(resolved_at=None) | Q(awaits_files=True))
    else:
        jobs = _jobs_of_branch(repository, branch)
    changes = [Change(repository=repository, kind=Change.Kind.JOB, key=str(job_id)) for job_id in jobs]
    changes += [
        Change(repository=repository, kind=Change.Kind.PROBLEM, key=problem, at=at)
        for problem, at in regressions.filter(withdrawn=False).values_list("problem", "problem_until")
    ]
    for batch in batches(changes):
        Change.objects.bulk_create(batch)
    Bookmark.write(repository, name, list(tip or ()))


def _jobs_on(repository: Repository, commit_ids: Collection[int]) -> set[int]:
    """Return the ids of the jobs that ran on these commits, or that were based on them."""
    finished = Job.objects.filter(repository=repository).finished().values_list("id", flat=True)
    job_ids: set[int] = set()
    for batch in batches(commit_ids):
        commits = dict(Commit.objects.filter(id__in=batch).values_list("sha", "committed_at"))
        heads = PullHead.objects.filter(pull__repository=repository, merge_base_sha__in=commits)
        job_ids.update(finished.filter(sha__in=[*commits, *heads.values_list("sha", flat=True)]))
        job_ids.update(
            finished.filter(failed=True, created_at__gte=min(commits.values()) - DAY, merged_onto__in=commits)
        )
    return job_ids


def _jobs_of_branch(repository: Repository, branch: str) -> set[int]:
    """Return the ids of the jobs with failures on the branch and on its pull requests."""
    heads = PullHead.objects.filter(pull__repository=repository, target_branch=branch).values("sha")
    jobs = Job.objects.filter(Q(origin=Origin.TRUNK, branch=branch) | Q(sha__in=heads), repository=repository)
    return set(jobs.filter(failures__isnull=False).values_list("id", flat=True))
