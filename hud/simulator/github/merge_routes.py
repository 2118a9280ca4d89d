"""Opening and merging pull requests, with the branch protection that decides whether one may merge."""

from datetime import datetime

from hud.simulator import merging
from hud.simulator.entities import Protection, Pull
from hud.simulator.github.calls import ApiError, Call, Json, Route, json_reply
from hud.simulator.github.issue_routes import find_pull
from hud.simulator.github.payloads import commit_json, pull_json
from hud.simulator.github.transport import Reply

PASSED = ("SUCCESS", "SKIPPED", "NEUTRAL")


def open_pull(call: Call) -> Reply:
    """Open a pull request from a branch of the repository."""
    world = call.world
    branch = call.field("head")
    base_branch = call.field("base")
    head = world.tip(branch, call.now)
    base = world.tip(base_branch, call.now)
    if not head or not base or head in world.objects.ancestors(base):
        raise ApiError(422, f"Validation Failed: No commits between {base_branch} and {branch}")
    if any(pull.head_branch == branch and not pull.closed_at for pull in world.pulls.values()):
        raise ApiError(422, f"Validation Failed: A pull request already exists for {branch}.")
    pull = Pull(
        world.take_number(),
        call.field("title"),
        call.body.get("body", ""),
        call.login,
        [],
        call.now,
        branch=branch,
        base_branch=base_branch,
        base_commit=base,
        heads=[head],
        draft=call.body.get("draft", False),
    )
    world.pulls[pull.number] = pull
    return json_reply(pull_json(call, pull), 201)


def list_pull_commits(call: Call, number: str) -> Reply:
    """List a pull request's commits, oldest first."""
    return call.listing(merging.own_commits(call.world, find_pull(call, number)), commit_json)


def merge_pull(call: Call, number: str) -> Reply:
    """Merge a pull request, if its head is `sha`. An administrator bypasses branch protection."""
    call.require_write()
    world = call.world
    pull = find_pull(call, number)
    method = call.body.get("merge_method", "merge")
    if call.body.get("sha", pull.head.sha) != pull.head.sha:
        raise ApiError(409, "Head branch was modified. Review and try the merge again.")
    state = merge_state(call, pull)
    if pull.closed_at or pull.draft or state == "DIRTY":
        raise ApiError(405, "Pull Request is not mergeable")
    if method not in world.merge_methods:
        raise ApiError(405, f"{method.capitalize()} merges are not allowed on this repository.")
    is_protected = state in ("BLOCKED", "BEHIND") or protection_of(call, pull).merge_queue
    if is_protected and world.permissions.get(call.login) != "admin":
        raise ApiError(405, "Repository rule violations found")
    commit = merging.merge_pull(world, pull, call.now, method)
    return json_reply({"sha": commit.sha, "merged": True, "message": "Pull Request successfully merged"})


def protection_of(call: Call, pull: Pull) -> Protection:
    """Return the protection of a pull request's base branch."""
    return call.world.protections.get(pull.base_branch, Protection())


def review_decision(call: Call, pull: Pull) -> str | None:
    """Return GraphQL's `reviewDecision`, which is null where no review is required."""
    required = protection_of(call, pull).approvals
    if not required:
        return None
    if "CHANGES_REQUESTED" in pull.reviews.values():
        return "CHANGES_REQUESTED"
    return "APPROVED" if len(pull.reviews) >= required else "REVIEW_REQUIRED"


def merge_state(call: Call, pull: Pull) -> str:
    """Return GraphQL's `mergeStateStatus`."""
    if pull.closed_at:
        return "UNKNOWN"
    if merging.has_conflict(call.world, pull):
        return "DIRTY"
    protection = protection_of(call, pull)
    if protection.up_to_date and merging.is_behind(call.world, pull):
        return "BEHIND"
    passed = {
        check.get("name") or check["context"]: (check.get("conclusion") or check.get("state")) in PASSED
        for check in head_checks(call, pull)
    }
    if review_decision(call, pull) not in (None, "APPROVED") or not all(map(passed.get, protection.checks)):
        return "BLOCKED"
    return "CLEAN" if all(passed.values()) else "UNSTABLE"


def head_checks(call: Call, pull: Pull) -> list[Json]:
    """Return the jobs, check runs and statuses of a pull request's head, as GraphQL gives them."""
    required = protection_of(call, pull).checks

    def check_run(started_at: datetime, name: str, conclusion: str | None) -> Json:
        result = {"conclusion": conclusion and conclusion.upper(), "isRequired": name in required}
        return {"__typename": "CheckRun", "startedAt": started_at, "name": name, **result}

    runs = [run for run in call.world.runs.values() if run.commit is pull.head and run.created_at <= call.now]
    checks = [
        check_run(job.started_at, job.name, job.conclusion if job.status_at(call.now) == "completed" else None)
        for run in runs
        for job in run.filled().jobs
        if job.attempt == run.attempt_at(call.now) and job.created_at <= call.now
    ]
    newest = {check.name: check for check in call.world.checks if check.sha == pull.head.sha}
    for name, check in newest.items():
        status = {"context": name, "state": check.state.upper(), "isRequired": name in required}
        conclusion = None if check.state == "pending" else check.state
        checks.append(check_run(call.now, name, conclusion) if check.id else {"__typename": "StatusContext", **status})
    return checks


ROUTES = [
    Route("pull_commits", r"/pulls/(\d+)/commits", list_pull_commits),
    Route("open_pull", r"/pulls", open_pull, "POST"),
    Route("merge_pull", r"/pulls/(\d+)/merge", merge_pull, "PUT"),
]
