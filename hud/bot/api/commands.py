"""The routes of the commands that change code. Each answers 202 with the command, whose outcome can then be read."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status

from hud.bot.analysis import MAX_REASON_LENGTH, MAX_TARGETS, Arguments
from hud.bot.api.writes import get_pull_or_404
from hud.bot.models import BotCommand
from hud.bot.services.commands import request_command
from hud.ui.api.base import Page, Paging, get_repository_or_404, get_row_or_404, paginate
from hud.ui.api.changes import TRIAGE_ON_GITHUB, Body, requested_change, token_of

router = Router(tags=["bot"], auth=TRIAGE_ON_GITHUB)
PULL = "/{owner}/{repo}/pulls/{int:number}"


class CommandItem(Schema):
    id: int
    command: str = Field(alias="word")
    arguments: str
    pr: int | None
    author: str
    state: Literal["waiting", "done", "refused", "cancelled"]
    waits_for: str | None
    reply: str = Field(alias="reply_text", description="In Markdown.")
    created_at: datetime

    @staticmethod
    def resolve_pr(command: BotCommand) -> int | None:
        return command.pull or None

    @staticmethod
    def resolve_waits_for(command: BotCommand) -> str | None:
        return (command.state == "waiting" and command.waits_for) or None


class MergeRequest(Body):
    sha: str = Field(min_length=7, description="The head commit. No other is merged.")


class CherryPickRequest(Body):
    onto: list[str] = Field(min_length=1, max_length=MAX_TARGETS)


class RevertRequest(Body):
    reason: str = Field("", max_length=MAX_REASON_LENGTH)
    incident: int | None = Field(None, description="By default, the open regressions that suspect the commit.")


ACCEPTED = {202: CommandItem}


def _queue(request: HttpRequest, word: str, number: int | None, arguments: Arguments) -> object:
    """Queue a command in the name of the token, on the right of whoever made it."""
    with requested_change(request) as (repository, actor):
        pull = 0 if number is None else get_pull_or_404(repository, number).number
        command = request_command(repository, word, pull, arguments, actor, token_of(request).created_by)
    return Status(202, command)


@router.post(f"{PULL}/merge", response=ACCEPTED, url_name="merge-pull")
def merge_pull(request: HttpRequest, owner: str, repo: str, number: int, body: MergeRequest) -> object:
    """Merge a pull request's head once its results are in, if nothing blocks."""
    return _queue(request, "merge", number, Arguments(sha=body.sha))


@router.post(f"{PULL}/cancel", response=ACCEPTED, url_name="cancel-merge")
def cancel_merge(request: HttpRequest, owner: str, repo: str, number: int) -> object:
    """Withdraw a waiting merge or cherry-pick, and take the pull request out of the merge queue."""
    return _queue(request, "cancel", number, Arguments())


@router.post(f"{PULL}/rebase", response=ACCEPTED, url_name="rebase-pull")
def rebase_pull(request: HttpRequest, owner: str, repo: str, number: int) -> object:
    """Rebase a pull request onto its base branch."""
    return _queue(request, "rebase", number, Arguments())


@router.post(f"{PULL}/cherry-pick", response=ACCEPTED, url_name="cherry-pick-pull")
def cherry_pick_pull(request: HttpRequest, owner: str, repo: str, number: int, body: CherryPickRequest) -> object:
    """Open a backport to each branch, once the pull request is merged."""
    return _queue(request, "cherry-pick", number, Arguments(onto=body.onto))


@router.post("/{owner}/{repo}/commits/{sha}/cherry-pick", response=ACCEPTED, url_name="cherry-pick-commit")
def cherry_pick_commit(request: HttpRequest, owner: str, repo: str, sha: str, body: CherryPickRequest) -> object:
    """Open a backport of one commit to each branch."""
    return _queue(request, "cherry-pick", None, Arguments(sha=sha, onto=body.onto))


@router.post(f"{PULL}/revert", response=ACCEPTED, url_name="revert-pull")
def revert_pull(request: HttpRequest, owner: str, repo: str, number: int, body: RevertRequest) -> object:
    """Open the pull request that reverts a merged one."""
    return _queue(request, "revert", number, Arguments(reason=body.reason, incident=body.incident))


@router.post("/{owner}/{repo}/commits/{sha}/revert", response=ACCEPTED, url_name="revert-commit")
def revert_commit(request: HttpRequest, owner: str, repo: str, sha: str, body: RevertRequest) -> object:
    """Open the pull request that reverts a commit of the default branch or a release branch."""
    return _queue(request, "revert", None, Arguments(sha=sha, reason=body.reason, incident=body.incident))


@router.get("/{owner}/{repo}/bot/commands", response=Page[CommandItem], auth=None)
def list_commands(request: HttpRequest, owner: str, repo: str, query: Query[Paging]) -> object:
    """The commands from comments, buttons and the API, newest first."""
    commands = BotCommand.objects.filter(repository=get_repository_or_404(request, owner, repo))
    return paginate(commands.order_by("-created_at", "-id"), query)


@router.get("/{owner}/{repo}/bot/commands/{command_id}", response=CommandItem, auth=None)
def get_command(request: HttpRequest, owner: str, repo: str, command_id: int) -> object:
    """One command, with its reply once it has ended."""
    return get_row_or_404(BotCommand, get_repository_or_404(request, owner, repo), command_id)
