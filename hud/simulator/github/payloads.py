"""Repositories, people, commits, pull requests and issues, in the shape of GitHub's JSON."""

import hashlib
import zlib

from hud.simulator.comments import Comment
from hud.simulator.entities import Commit, Issue, Pull
from hud.simulator.github.calls import Call, Json
from hud.simulator.world import repository_id


def user_json(login: str) -> Json:
    """Return GitHub's JSON for a user or a bot."""
    return {"login": login, "id": zlib.crc32(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}


def repository_json(call: Call, fork: str | None = None) -> Json:
    """Return GitHub's JSON for the repository, or for its fork OWNER/NAME."""
    full_name = fork or call.world.name
    owner, _, name = full_name.partition("/")
    return {
        "id": repository_id(fork) if fork else call.world.id,
        "name": name,
        "full_name": full_name,
        "owner": user_json(owner),
        "private": call.world.private,
        "fork": bool(fork),
        "url": f"{call.api_url}/repos/{full_name}",
        "html_url": f"https://github.com/{full_name}",
    }


def signature_json(commit: Commit) -> Json:
    """Return the name and email of a commit's author."""
    return {"name": commit.author, "email": f"{commit.author}@example.com"}


def commit_json(call: Call, commit: Commit) -> Json:
    """Return GitHub's JSON for a commit, without its files."""
    signature = {**signature_json(commit), "date": commit.at}
    return {
        "sha": commit.sha,
        "commit": {"author": signature, "committer": signature, "message": commit.message},
        "url": f"{call.repo_url}/commits/{commit.sha}",
        "html_url": f"{call.web_url}/commit/{commit.sha}",
        "author": user_json(commit.author),
        "committer": user_json(commit.author),
        "parents": [{"sha": sha, "url": f"{call.repo_url}/commits/{sha}"} for sha in commit.parents],
    }


def file_json(call: Call, path: str) -> Json:
    """Return GitHub's JSON for a changed file, with line counts made up from its path."""
    digest = hashlib.sha1(path.encode())
    additions = 1 + digest.digest()[0] % 40
    deletions = digest.digest()[1] % 15
    return {
        "sha": digest.hexdigest(),
        "filename": path,
        "status": "modified",
        "additions": additions,
        "deletions": deletions,
        "changes": additions + deletions,
    }


def head_label(call: Call, pull: Pull) -> str:
    """Return a pull request's head as OWNER:BRANCH."""
    return f"{(pull.fork or call.world.name).partition('/')[0]}:{pull.branch}"


def pull_ends_json(call: Call, pull: Pull) -> Json:
    """Return the `head` and `base` of a pull request's JSON.

    As on GitHub, `base.sha` is the base branch at the last push, not the merge base.
    """
    head = pull.heads_at(call.now)[-1]
    base = call.world.tip(pull.base_branch, head.at) or pull.base_commit
    return {
        "head": {
            "label": head_label(call, pull),
            "ref": pull.branch,
            "sha": head.sha,
            "repo": repository_json(call, pull.fork),
        },
        "base": {"ref": pull.base_branch, "sha": base.sha, "repo": repository_json(call)},
    }


def pull_json(call: Call, pull: Pull) -> Json:
    """Return GitHub's JSON for a pull request, as of the call's time."""
    merge_commit = pull.merge_commit if pull.is_closed(call.now) else None
    return {
        **_conversation_json(call, pull),
        **pull_ends_json(call, pull),
        "url": f"{call.repo_url}/pulls/{pull.number}",
        "draft": pull.draft,
        "node_id": f"PR_{pull.number}",
        "merged_at": pull.closed_at if merge_commit else None,
        "merge_commit_sha": merge_commit.sha if merge_commit else None,
    }


def issue_json(call: Call, issue: Issue) -> Json:
    """Return GitHub's JSON for an issue, or for a pull request that is listed as one."""
    document = _conversation_json(call, issue) | {"comments": len(issue.comments_at(call.now))}
    if isinstance(issue, Pull):
        pull = pull_json(call, issue)
        document["pull_request"] = {key: pull[key] for key in ("url", "html_url", "merged_at")}
    return document


def comment_json(call: Call, issue: Issue, comment: Comment) -> Json:
    """Return GitHub's JSON for a comment."""
    conversation = _conversation_json(call, issue)
    return {
        "id": comment.id,
        "url": f"{call.repo_url}/issues/comments/{comment.id}",
        "html_url": f"{conversation['html_url']}#issuecomment-{comment.id}",
        "issue_url": conversation["url"],
        "body": comment.body,
        "user": user_json(comment.author),
        "created_at": comment.created_at,
        "updated_at": comment.updated_at,
    }


def _conversation_json(call: Call, issue: Issue) -> Json:
    """Return the fields that issues and pull requests have in common."""
    closed = issue.is_closed(call.now)
    return {
        "id": call.world.id * 10 + issue.number,
        "number": issue.number,
        "url": f"{call.repo_url}/issues/{issue.number}",
        "html_url": f"{call.web_url}/{'pull' if isinstance(issue, Pull) else 'issues'}/{issue.number}",
        "title": issue.title,
        "body": issue.body or None,
        "user": user_json(issue.author),
        "author_association": "CONTRIBUTOR" if isinstance(issue, Pull) and issue.fork else "MEMBER",
        "labels": [{"name": label, "color": "ededed"} for label in issue.labels_at(call.now)],
        "state": "closed" if closed else "open",
        "locked": issue.locked,
        "created_at": issue.created_at,
        "updated_at": issue.updated_at(call.now),
        "closed_at": issue.closed_at if closed else None,
    }
