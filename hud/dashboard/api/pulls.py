"""The `pulls/N` route."""

from typing import Literal

from django.http import HttpRequest
from ninja import Router, Schema
from ninja.errors import HttpError

from hud.ci.models import PullRequest
from hud.ci.models.jobs import JobState
from hud.ci.queries.merge_status import pull_outcomes
from hud.dashboard.api.job_failures import JobFailures
from hud.dashboard.api.jobs import JobItem, MaxFailures, job_item_to_fill
from hud.releases.api import BackportItem, backport_item
from hud.releases.queries.backports import backports_of, jenkins_builds
from hud.triage.queries.commits import CommitState, commit_results
from hud.ui.api.base import get_repository_or_404, repositories_visible_with
from ingest.parsers.tickets import ticket_keys

router = Router(tags=["pulls"])


class BuildItem(JobItem):
    """A Jenkins build of a pull request, with its URLs."""

    links: list[str]


class PullItem(Schema):
    """A pull request: the results of its head commit, whether it landed, and its backports."""

    number: int
    title: str
    author: str
    base_branch: str
    head_sha: str
    merge_base_sha: str | None
    files: list[str]
    state: CommitState
    jobs: list[JobItem]
    fate: Literal["open", "closed", "merged", "reverted"]
    landed_as: list[str]
    reverted_by: list[str]
    tickets: list[str]
    jenkins_builds: list[BuildItem]
    backports: list[BackportItem]


@router.get("/{owner}/{repo}/pulls/{number}", response=PullItem, operation_id="hud_api_pulls_get_pull")
def get_pull(request: HttpRequest, owner: str, repo: str, number: int, max_failures: MaxFailures = None) -> object:
    """The head commit's jobs, the newest attempt of each. Missing results are `pending`, never `passing`."""
    repository = get_repository_or_404(request, owner, repo)
    pull = PullRequest.objects.filter(repository=repository, number=number).first()
    if not pull:
        raise HttpError(404, f"Pull request {number} is not stored.")
    head = pull.heads.filter(sha=pull.head_sha).first()
    results = commit_results(repository, pull.head_sha)
    outcome = pull_outcomes(repository, [pull])[number]
    builds = jenkins_builds(repository, number)
    # A build that Jenkins never began is no attempt, so no later one replaces it.
    unbuilt = [job for job in builds if job.sha == pull.head_sha and job.state == JobState.SKIPPED]
    backports = backports_of(repository, number, repositories_visible_with(request, repository))
    jobs = list(dict.fromkeys((*results.jobs, *unbuilt)))
    failures = JobFailures([*jobs, *builds], max_failures)
    fields = {
        **{name: getattr(pull, name) for name in ("number", "title", "author", "base_branch", "head_sha")},
        "merge_base_sha": head and head.merge_base_sha,
        "files": head.files if head else [],
        "state": results.state,
        "jobs": [job_item_to_fill(job, failures) for job in jobs],
        "fate": outcome.state,
        "landed_as": [landed.sha for landed in outcome.arrivals],
        "reverted_by": [landed.reverted_by for landed in outcome.arrivals if landed.reverted_by],
        "tickets": ticket_keys(f"{pull.title}\n{pull.body}", repository.ticket_projects),
        "jenkins_builds": [
            job_item_to_fill(job, failures) | {"links": [url for _, url in job.run.source.links]} for job in builds
        ],
        "backports": [backport_item(status) for status in backports],
    }
    return failures.response(PullItem.model_validate(fields))
