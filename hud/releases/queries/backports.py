"""Backports with the state of their CI, and the Jenkins builds of a pull request."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet, prefetch_related_objects

from hud.ci.models import Job, PullRequest, Run
from hud.core.analysis.grouping import group_by
from hud.core.analysis.headlines import ABSENT, headline_mark
from hud.core.models import Repository
from hud.core.queries.instances import load_only
from hud.core.queries.paging import page_of_rows
from hud.releases.models import Backport
from hud.releases.queries.branches import related_repositories, version_order
from hud.triage.queries.commits import CommitResults, CommitState, reports_with_ignored_failures
from hud.triage.queries.jobs import listed_jobs
from ingest.parsers.jenkins_names import EVENT

MAX_BUILDS = 50
STATE_FIELDS = ("run_id", "lane_id", "sha", "name", "attempt", "shard", "num_shards", "status", "conclusion", "failed")


@dataclass(frozen=True)
class BackportStatus:
    """A backport with the state of its CI."""

    backport: Backport
    pull_is_stored: bool
    ci: CommitState | None
    """The state of its pull request's head, or of its commit if it has none. None if nothing ran there."""
    ci_mark: str = ABSENT
    """The mark of that commit's headline."""


def with_ci_state(backports: Iterable[Backport]) -> list[BackportStatus]:
    """Return the backports with the state of their CI, ordered by repository and branch."""
    ordered = sorted(backports, key=lambda backport: (backport.repository_id, version_order(backport.branch)))
    statuses = []
    for repository_backports in group_by(ordered, lambda backport: backport.repository_id).values():
        statuses += _statuses(repository_backports)
    return statuses


def _statuses(backports: Sequence[Backport]) -> list[BackportStatus]:
    """Look up the CI state of backports that all belong to one repository."""
    repository = backports[0].repository
    pulls = PullRequest.objects.filter(
        repository=repository, number__in={backport.pull for backport in backports if backport.pull}
    )
    heads = dict(pulls.values_list("number", "head_sha"))
    shas = [heads.get(backport.pull or 0, backport.sha) for backport in backports]
    results_by_sha = results_of_commits(repository, set(shas) - {""})
    states = {sha: results.state for sha, results in results_by_sha.items() if results.runs}
    marks = {sha: headline_mark(results.marks) for sha, results in results_by_sha.items()}
    return [
        BackportStatus(backport, backport.pull in heads, states.get(sha), marks.get(sha, ABSENT))
        for backport, sha in zip(backports, shas, strict=True)
    ]


def results_of_commits(repository: Repository, shas: Collection[str]) -> dict[str, CommitResults]:
    """Return each commit's runs and jobs by SHA, loading only the fields needed for states and counts."""
    tested = list(Run.objects.filter(repository=repository, sha__in=shas).of_named_commit())
    runs = {run.id: run for run in tested}
    stored = Job.objects.filter(run_id__in=runs)
    if any(run.deleted for run in tested):
        # Only if needed, since PostgreSQL may walk all the runs to join them.
        stored = stored.not_deleted()
    jobs = load_only(stored, "id", *STATE_FIELDS, "stopped_early")
    prefetch_related_objects([job for job in jobs if job.failed], "judgement")
    for job in jobs:
        job.run = runs[job.run_id]
    runs_of = group_by((run for run in tested if not run.deleted), lambda run: run.sha)
    jobs_of = group_by(jobs, lambda job: job.sha)
    reports_of = group_by(reports_with_ignored_failures(tested), lambda report: runs[report.run_id].sha)
    return {sha: CommitResults(runs_of.get(sha, []), jobs_of.get(sha, []), reports_of.get(sha, [])) for sha in shas}


def backports_of(repository: Repository, number: int, visible: QuerySet[Repository]) -> list[BackportStatus]:
    """Return a pull request's backports, in its repository and in the `visible` upstream and forks."""
    names = (repository.slug, repository.full_name.lower())
    where = Q(repository=repository, source_repository="")
    where |= Q(repository__in=related_repositories(repository, visible), source_repository__in=names)
    return with_ci_state(Backport.objects.filter(where, source_pull=number).select_related("repository"))


def jenkins_builds(repository: Repository, number: int) -> list[Job]:
    """Return the Jenkins jobs of every push to a pull request, newest first."""
    builds = listed_jobs(repository).filter(pull=number, run__event=EVENT).select_related("run__source")
    return page_of_rows(builds.order_by("-run_id", "name"), 0, MAX_BUILDS)
