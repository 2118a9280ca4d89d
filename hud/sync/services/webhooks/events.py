"""Handles each webhook that is not about a run.

A payload may be older than what is stored. So it is stored only where its time can be compared; otherwise it is a
reason to read from GitHub.
"""

from collections.abc import Callable

from hud.core import signals
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.sync.services.app_registration import look_for_installations
from hud.sync.services.polling import poll_work
from hud.sync.services.pulls import store_pull
from ingest.parsers.github_responses import Json, read_pull
from ingest.parsers.text import storable
from ingest.sources.github_issues import read_issue


def handle_event(repository: Repository, event: str, payload: Json) -> None:
    """Call the event's handler, if it has one."""
    if event in EVENT_HANDLERS:
        EVENT_HANDLERS[event](repository, payload)


def _pull_changed(repository: Repository, payload: Json) -> None:
    """Store the pull request, and announce it even if no stored field changed."""
    record = read_pull(payload["pull_request"])
    store_pull(repository, record)
    signals.pulls_changed.send(repository=repository, numbers=[record.number])


def _commented(repository: Repository, payload: Json) -> None:
    """Announce that a comment was posted, edited or deleted."""
    if payload["action"] != "deleted":
        signals.comment_posted.send(repository=repository, payload=payload)
    else:
        signals.comment_deleted.send(repository=repository, comment_id=int(payload["comment"]["id"]))


def _issue_changed(repository: Repository, payload: Json) -> None:
    """Announce the issue's new state."""
    issue = read_issue({"state": "open", **payload["issue"]})
    signals.issue_changed.send(repository=repository, issue=issue)


def _pushed(repository: Repository, payload: Json) -> None:
    """Queue a listing of a followed branch's commits, since the payload leaves out their parents."""
    kind, _, branch = storable(payload["ref"]).removeprefix("refs/").partition("/")
    followed = branch == repository.default_branch or repository.trunkcommit_set.filter(branch=branch).exists()
    if kind == "heads" and followed and not payload.get("deleted"):
        queue.requeue([queue.new_work(repository, WorkKind.COMMITS, branch, Priority.LISTING)])


def _repository_changed(repository: Repository, payload: Json) -> None:
    """Hide the repository if it became private, and queue a poll. Only the poll can make it public again."""
    if payload["repository"].get("private"):
        Repository.objects.filter(pk=repository.pk).update(private=True)
    queue.requeue([poll_work(repository)])


def _installation_changed(repository: Repository, payload: Json) -> None:
    look_for_installations([repository])


EVENT_HANDLERS: dict[str, Callable[[Repository, Json], None]] = {
    "pull_request": _pull_changed,
    "issue_comment": _commented,
    "issues": _issue_changed,
    "push": _pushed,
    "repository": _repository_changed,
    "installation": _installation_changed,
    "installation_repositories": _installation_changed,
}
