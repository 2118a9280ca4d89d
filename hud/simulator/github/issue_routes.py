"""Pull requests and issues."""

from collections.abc import Iterable
from typing import TypeVar

from hud.simulator.entities import Issue, Pull
from hud.simulator.github.calls import ApiError, Call, Route, json_reply
from hud.simulator.github.payloads import file_json, head_label, issue_json, pull_json
from hud.simulator.github.transport import Reply

IssueT = TypeVar("IssueT", bound=Issue)
MAX_PULL_FILES = 3_000


def list_pulls(call: Call) -> Reply:
    """List pull requests, filtered by state, head and base."""
    pulls = _select(call, call.world.pulls.values(), call.query.get("state", "open"))
    head = call.query.get("head")
    if head:
        pulls = [pull for pull in pulls if head_label(call, pull).lower() == head.lower()]
    base = call.query.get("base")
    if base:
        pulls = [pull for pull in pulls if pull.base_branch == base]
    # Unlike issues, pull requests come oldest first once they are sorted by anything but creation.
    default_direction = "desc" if call.query.get("sort", "created") == "created" else "asc"
    return call.listing(_ordered(call, pulls, call.query.get("direction", default_direction)), pull_json)


def get_pull(call: Call, number: str) -> Reply:
    """Return one pull request."""
    pull = find_pull(call, number)
    document = pull_json(call, pull)
    changed_files = len(pull.heads_at(call.now)[-1].files)
    return json_reply(document | {"merged": document["merged_at"] is not None, "changed_files": changed_files})


def list_pull_files(call: Call, number: str) -> Reply:
    """List the files that a pull request changes."""
    files = find_pull(call, number).heads_at(call.now)[-1].files[:MAX_PULL_FILES]
    call.require_diff(call.page(files)[0])
    return call.listing(files, file_json)


def list_issues(call: Call) -> Reply:
    """List issues and, as GitHub does, pull requests among them."""
    labels = set(filter(None, call.query.get("labels", "").split(",")))
    since = call.time("since")
    everything = [*call.world.issues.values(), *call.world.pulls.values()]
    issues = [
        issue
        for issue in _select(call, everything, call.query.get("state", "open"))
        if labels <= set(issue.labels_at(call.now))
        and (not since or issue.updated_at(call.now) >= since)
        and call.query.get("creator", issue.author) == issue.author
    ]
    return call.listing(_ordered(call, issues, call.query.get("direction", "desc")), issue_json)


def get_issue(call: Call, number: str) -> Reply:
    """Return one issue or, as GitHub does, a pull request."""
    issue = call.world.issues.get(int(number)) or find_pull(call, number)
    if issue.created_at > call.now:
        raise ApiError
    return json_reply(issue_json(call, issue))


def _select(call: Call, issues: Iterable[IssueT], state: str) -> list[IssueT]:
    """Return the issues that exist at the call's time and are in `state`: `open`, `closed` or `all`."""
    return [
        issue
        for issue in list(issues)
        if issue.created_at <= call.now and state in ("all", "closed" if issue.is_closed(call.now) else "open")
    ]


def _ordered(call: Call, issues: list[IssueT], direction: str) -> list[IssueT]:
    """Sort issues by when they were created, or with `sort=updated` by when they were updated."""
    by_update = call.query.get("sort") == "updated"
    return sorted(
        issues,
        key=lambda issue: (issue.updated_at(call.now) if by_update else issue.created_at, issue.number),
        reverse=direction == "desc",
    )


def find_pull(call: Call, number: str) -> Pull:
    """Return the pull request with this number, or answer 404."""
    pull = call.world.pulls.get(int(number))
    if not pull or pull.created_at > call.now:
        raise ApiError
    return pull


ROUTES = [
    Route("pulls", r"/pulls", list_pulls),
    Route("pull", r"/pulls/(\d+)", get_pull),
    Route("pull_files", r"/pulls/(\d+)/files", list_pull_files),
    Route("issues", r"/issues", list_issues),
    Route("issue", r"/issues/(\d+)", get_issue),
]
