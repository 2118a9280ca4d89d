"""Comments, checks, re-runs and issues: what a bot writes, with the refusals that it must expect."""

import base64
from operator import attrgetter

from hud.simulator.comments import Check, Comment
from hud.simulator.entities import Issue, Job, Pull, Run
from hud.simulator.github.calls import ApiError, Call, Json, Route, json_reply
from hud.simulator.github.payloads import comment_json, issue_json, user_json
from hud.simulator.github.transport import Reply

MAX_COMMENT_LENGTH = 65_536
MAX_DESCRIPTION_LENGTH = 140


def list_comments(call: Call, number: str) -> Reply:
    """List the comments on one issue or pull request."""
    issue = _find_issue(call, number)
    since = call.time("since")
    comments = [item for item in issue.comments_at(call.now) if not since or item.updated_at >= since]
    return call.listing(comments, lambda call, comment: comment_json(call, issue, comment))


def list_all_comments(call: Call) -> Reply:
    """List the comments on all issues and pull requests."""
    since = call.time("since")
    by_update = call.query.get("sort") == "updated"
    descending = "sort" in call.query and call.query.get("direction") == "desc"
    issue_of = {}
    for issue in (*call.world.issues.values(), *call.world.pulls.values()):
        for comment in issue.comments_at(call.now):
            if not since or comment.updated_at >= since:
                issue_of[comment] = issue
    order = attrgetter("updated_at" if by_update else "created_at", "id")
    comments = sorted(issue_of, key=order, reverse=descending)
    return call.listing(comments, lambda call, comment: comment_json(call, issue_of[comment], comment))


def add_comment(call: Call, number: str) -> Reply:
    """Post a comment as the caller, unless the issue is locked."""
    issue = _find_issue(call, number)
    if issue.locked:
        raise ApiError(403, "Unable to create comment because issue is locked.")
    comment = call.world.add_comment(issue, call.now, _comment_body(call), author=call.login)
    return json_reply(comment_json(call, issue, comment), 201)


def edit_comment(call: Call, comment_id: str) -> Reply:
    """Replace a comment's body. As on GitHub, write permission is enough to edit anyone's."""
    issue, comment = _find_comment(call, int(comment_id))
    comment.body = _comment_body(call)
    comment.updated_at = call.now
    return json_reply(comment_json(call, issue, comment))


def add_status(call: Call, sha: str) -> Reply:
    """Add a commit status."""
    state = call.field("state")
    description = call.body.get("description") or ""
    if sha not in call.world.commits or len(description) > MAX_DESCRIPTION_LENGTH:
        raise ApiError(422, "Validation Failed")
    call.world.checks.append(Check(sha, call.body.get("context", "default"), state, description))
    return json_reply({"id": len(call.world.checks), **call.body}, 201)


def add_check_run(call: Call) -> Reply:
    """Create a check run, which only an App may do."""
    check = Check(call.field("head_sha"), call.field("name"), "pending", "", len(call.world.checks) + 1)
    if not call.login.endswith("[bot]"):
        raise ApiError(403, "You must authenticate via a GitHub App.")
    call.world.checks.append(check)
    return json_reply(_update_check(call, check), 201)


def edit_check_run(call: Call, check_id: str) -> Reply:
    """Update a check run's conclusion and title."""
    check = next((item for item in call.world.checks if item.id == int(check_id)), None)
    if not check:
        raise ApiError
    return json_reply(_update_check(call, check))


def _update_check(call: Call, check: Check) -> Json:
    """Apply the request to a check run and return its JSON. One that has completed stays so."""
    check.title = call.field("output")["title"]
    check.state = call.body.get("conclusion", check.state)
    return {"id": check.id, "head_sha": check.sha, "name": check.name}


def rerun_job(call: Call, job_id: str) -> Reply:
    """Re-run one job of a run's newest attempt."""
    job = call.world.job(int(job_id))
    if not job:
        raise ApiError
    if job.attempt != job.run.attempt:
        raise ApiError(403, "Only jobs from the current attempt can be re-run")
    return _rerun(call, job.run, [job])


def rerun_failed_jobs(call: Call, run_id: str) -> Reply:
    """Re-run the jobs of the newest attempt that neither passed nor were skipped."""
    run = call.world.runs.get(int(run_id))
    if not run:
        raise ApiError
    current = [job for job in run.filled().jobs if job.attempt == run.attempt]
    return _rerun(call, run, [job for job in current if job.conclusion not in ("success", "skipped")])


def _rerun(call: Call, run: Run, jobs: list[Job]) -> Reply:
    call.require_write()
    if run.state_at(call.now).status != "completed":
        raise ApiError(403, "The workflow run containing this job is already running")
    if call.quirks.reruns_cancel_runs:
        _cancel_concurrent_runs(call, run)
    call.world.rerun(run, jobs, call.now)
    return json_reply({}, 201)


def _cancel_concurrent_runs(call: Call, run: Run) -> None:
    """Cancel the unfinished jobs of the runs that share this one's workflow and branch."""
    for other in call.world.runs.values():
        if other.workflow is run.workflow and other.branch == run.branch and other.created_at <= call.now:
            for job in other.filled().jobs:
                if job.status_at(call.now) != "completed":
                    job.started_at = min(job.started_at, call.now)
                    job.seconds = (call.now - job.started_at).total_seconds()
                    job.conclusion = "cancelled"


def open_issue(call: Call) -> Reply:
    """Open an issue as the caller."""
    title = call.field("title")
    body = call.body.get("body", "")
    labels = call.body.get("labels", ())
    issue = call.world.add_issue(call.now, title, body=body, labels=labels, author=call.login)
    return json_reply(issue_json(call, issue), 201)


def edit_issue(call: Call, number: str) -> Reply:
    """Change an issue's body, or close or reopen it."""
    call.require_write()
    issue = _find_issue(call, number)
    issue.body = call.body.get("body", issue.body)
    issue.edited_at = call.now
    state = call.body.get("state")
    if state:
        issue.closed_at = call.now if state == "closed" else None
    return json_reply(issue_json(call, issue))


def get_permission(call: Call, login: str) -> Reply:
    """Return a user's permission on the repository."""
    permission = call.world.permissions.get(login, "none" if call.world.private else "read")
    return json_reply({"permission": permission, "role_name": permission, "user": user_json(login)})


def get_contents(call: Call, path: str) -> Reply:
    """Return a file of the default branch, or of the commit whose SHA is `ref`, in base64."""
    text = call.world.file_at(path, call.world.commits.get(call.query.get("ref", "")))
    if text is None:
        raise ApiError
    content = base64.encodebytes(text.encode()).decode()
    return json_reply({"type": "file", "path": path, "encoding": "base64", "content": content})


def _comment_body(call: Call) -> str:
    body = str(call.field("body"))
    if len(body) > MAX_COMMENT_LENGTH:
        raise ApiError(422, f"Validation Failed: Body is too long (maximum is {MAX_COMMENT_LENGTH} characters)")
    return body


def _find_issue(call: Call, number: str) -> Issue | Pull:
    issue = call.world.pulls.get(int(number)) or call.world.issues.get(int(number))
    if not issue or issue.created_at > call.now:
        raise ApiError
    return issue


def _find_comment(call: Call, comment_id: int) -> tuple[Issue, Comment]:
    for issue in (*call.world.pulls.values(), *call.world.issues.values()):
        for comment in issue.comments:
            if comment.id == comment_id:
                return issue, comment
    raise ApiError


ROUTES = [
    Route("comments", r"/issues/(\d+)/comments", list_comments),
    Route("all_comments", r"/issues/comments", list_all_comments),
    Route("permission", r"/collaborators/([^/]+)/permission", get_permission),
    Route("contents", r"/contents/(.+)", get_contents),
    Route("add_comment", r"/issues/(\d+)/comments", add_comment, "POST"),
    Route("edit_comment", r"/issues/comments/(\d+)", edit_comment, "PATCH"),
    Route("add_status", r"/statuses/(\w+)", add_status, "POST"),
    Route("add_check_run", r"/check-runs", add_check_run, "POST"),
    Route("edit_check_run", r"/check-runs/(\d+)", edit_check_run, "PATCH"),
    Route("rerun_job", r"/actions/jobs/(\d+)/rerun", rerun_job, "POST"),
    Route("rerun_failed_jobs", r"/actions/runs/(\d+)/rerun-failed-jobs", rerun_failed_jobs, "POST"),
    Route("open_issue", r"/issues", open_issue, "POST"),
    Route("edit_issue", r"/issues/(\d+)", edit_issue, "PATCH"),
]
