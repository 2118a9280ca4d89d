"""The routes that have the bot write to GitHub. Each answers 202 once the write is queued."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status
from ninja.errors import HttpError

from hud.bot.models import BotAction
from hud.bot.queries.settings import waiting_actions, waiting_commands, waiting_comments
from hud.bot.services.cancelling import cancel_one
from hud.bot.services.issues import request_closing, request_issue
from hud.bot.services.publishing import request_comment
from hud.bot.services.reruns import excused_jobs, request_reruns
from hud.ci.models import Job, PullRequest
from hud.core.models import Repository
from hud.triage.queries.commits import commit_results
from hud.ui.api.base import Page, Paging, get_repository_or_404, get_row_or_404, paginate
from hud.ui.api.changes import TRIAGE_ON_GITHUB, Body, requested_change

router = Router(tags=["bot"], auth=TRIAGE_ON_GITHUB)


class Queued(Schema):
    jobs: list[int] = Field([], description="The jobs to be re-run.")


class TestName(Body):
    test: str


class Write(Body):
    kind: Literal["action", "command", "comment"]
    id: int


class WaitingWrite(Write):
    what: str


class ActionItem(Schema):
    id: int
    kind: str
    actor: str = Field(description="Who asked. Empty for automation.")
    job_id: int | None
    test: str
    host: str
    incident_id: int | None
    issue: int | None
    reason: str
    state: str
    outcome: str
    at: datetime


def get_pull_or_404(repository: Repository, number: int) -> PullRequest:
    """Return a stored pull request, or answer 404."""
    pull = PullRequest.objects.filter(repository=repository, number=number).first()
    if not pull:
        raise HttpError(404, f"Pull request {number} is not stored.")
    return pull


@router.post("/{owner}/{repo}/pulls/{int:number}/comment", response={202: Queued})
def post_comment(request: HttpRequest, owner: str, repo: str, number: int) -> object:
    """Post or update a pull request's comment, whatever the bot's mode."""
    with requested_change(request) as (repository, _):
        request_comment(repository, get_pull_or_404(repository, number).number)
    return Status(202, {})


@router.post("/{owner}/{repo}/pulls/{int:number}/rerun", response={202: Queued})
def rerun_excused(request: HttpRequest, owner: str, repo: str, number: int) -> object:
    """Re-run a pull request's jobs that are excused as flaky or infrastructure."""
    with requested_change(request) as (repository, actor):
        jobs = excused_jobs(commit_results(repository, get_pull_or_404(repository, number).head_sha).jobs)
        request_reruns(repository, jobs, actor)
    return Status(202, {"jobs": [job.id for job in jobs]})


@router.post("/{owner}/{repo}/jobs/{job_id}/rerun", response={202: Queued})
def rerun_job(request: HttpRequest, owner: str, repo: str, job_id: int) -> object:
    """Re-run one failed job, unless that was asked for already."""
    with requested_change(request) as (repository, actor):
        request_reruns(repository, [get_row_or_404(Job, repository, job_id)], actor)
    return Status(202, {"jobs": [job_id]})


@router.post("/{owner}/{repo}/tests/issue", response={202: Queued})
def open_test_issue(request: HttpRequest, owner: str, repo: str, body: TestName) -> object:
    """Open or update a flaky test's DISABLED issue."""
    with requested_change(request) as (repository, actor):
        request_issue(repository, body.test, actor)
    return Status(202, {})


@router.delete("/{owner}/{repo}/tests/issue", response={202: Queued})
def close_test_issue(request: HttpRequest, owner: str, repo: str, query: Query[TestName]) -> object:
    """Close a test's DISABLED issue."""
    with requested_change(request) as (repository, actor):
        request_closing(repository, query.test, actor)
    return Status(202, {})


@router.get("/{owner}/{repo}/bot/actions", response=Page[ActionItem], auth=None)
def list_actions(request: HttpRequest, owner: str, repo: str, query: Query[Paging]) -> object:
    """The log of what the bot was asked to do, and what became of it. Newest first."""
    return paginate(BotAction.objects.filter(repository=get_repository_or_404(request, owner, repo)), query)


@router.get("/{owner}/{repo}/bot/waiting", response=Page[WaitingWrite], auth=None)
def list_waiting(request: HttpRequest, owner: str, repo: str, query: Query[Paging]) -> object:
    """The writes that can still be cancelled."""
    repository = get_repository_or_404(request, owner, repo)
    waiting = [
        *(("action", item.pk, item.label) for item in waiting_actions(repository)),
        *(("command", item.pk, f"{item.word} on #{item.pull}") for item in waiting_commands(repository).order_by("id")),
        *(("comment", item.pk, f"Comment on #{item.number}") for item in waiting_comments(repository).order_by("id")),
    ]
    return paginate([{"kind": kind, "id": key, "what": what} for kind, key, what in waiting], query)


@router.delete("/{owner}/{repo}/bot/waiting", response={204: None})
def cancel_write(request: HttpRequest, owner: str, repo: str, query: Query[Write]) -> object:
    """Cancel a waiting write. Answers 409 if it is no longer waiting."""
    with requested_change(request) as (repository, actor):
        if not cancel_one(repository, query.kind, query.id, actor):
            raise HttpError(409, "Too late to cancel: the request is no longer waiting.")
    return Status(204, None)
