"""The repository, its commits, and comparisons between them."""

from hud.simulator.entities import Commit
from hud.simulator.github.calls import ApiError, Call, Route, json_reply
from hud.simulator.github.payloads import commit_json, file_json, repository_json
from hud.simulator.github.transport import Reply

FILES_PER_PAGE = 300
SHORT_SHA_LENGTH = 7
UNPAGED_COMPARE_COMMITS = 250


def get_repository(call: Call) -> Reply:
    """Return the repository, with the caller's permissions if there is a token."""
    world = call.world
    visibility = "private" if world.private else "public"
    details = {"default_branch": world.default_branch, "visibility": visibility, "archived": False, "description": None}
    rights = {"permissions": {"pull": True, "push": world.may_write(call.login)}} if call.authorized else {}
    return json_reply(repository_json(call) | details | rights)


def list_commits(call: Call) -> Reply:
    """List the ancestors of a ref, newest first, filtered by time and path."""
    if not call.world.tip(at=call.now):
        raise ApiError(409, "Git Repository is empty.")
    since = call.time("since")
    until = call.time("until")
    path = call.query.get("path")
    commits = [
        commit
        for commit in _history(call, _resolve(call, call.query.get("sha", call.world.default_branch)))
        if (not since or commit.at >= since)
        and (not until or commit.at <= until)
        and (not path or any(file.startswith(path) for file in commit.files))
    ]
    return call.listing(commits, commit_json)


def get_commit(call: Call, ref: str) -> Reply:
    """Return a commit with one page of its files."""
    commit = _resolve(call, ref, missing_status=422)
    files, headers = call.page(commit.files, FILES_PER_PAGE)
    call.require_diff(files)
    return json_reply(commit_json(call, commit) | {"files": [file_json(call, path) for path in files]}, headers=headers)


def compare(call: Call, base_ref: str, head_ref: str) -> Reply:
    """Compare two refs: their merge base, and the commits and files that only the head has."""
    base = _resolve(call, base_ref)
    base_history = set(_history(call, base))
    head_history = _history(call, _resolve(call, head_ref))
    merge_base = next((commit for commit in head_history if commit in base_history), None)
    if not merge_base:
        raise ApiError(404, f"No common ancestor between {base_ref} and {head_ref}.")
    ahead = [commit for commit in reversed(head_history) if commit not in base_history]
    behind = len(base_history.difference(head_history))
    paged = "page" in call.query or "per_page" in call.query
    shown, headers = call.page(ahead) if paged else (ahead[-UNPAGED_COMPARE_COMMITS:], {})
    document = {
        "base_commit": commit_json(call, base),
        "merge_base_commit": commit_json(call, merge_base),
        "status": _comparison_status(len(ahead), behind),
        "ahead_by": len(ahead),
        "behind_by": behind,
        "total_commits": len(ahead),
        "commits": [commit_json(call, commit) for commit in shown],
    }
    if call.page_number == 1:
        paths = sorted({path for commit in ahead for path in commit.files})
        call.require_diff(paths)
        document["files"] = [file_json(call, path) for path in paths[:FILES_PER_PAGE]]
    return json_reply(document, headers=headers)


def _comparison_status(ahead: int, behind: int) -> str:
    if ahead and behind:
        return "diverged"
    if ahead:
        return "ahead"
    return "behind" if behind else "identical"


def _resolve(call: Call, ref: str, missing_status: int = 404) -> Commit:
    """Return the commit that a SHA, a branch or a tag names, as of the call's time."""
    world = call.world
    branch = ref.removeprefix(f"{world.name.partition('/')[0]}:").removeprefix("refs/heads/")
    commit = world.commits.get(ref) or world.tip(branch, call.now) or world.tags.get(ref.removeprefix("refs/tags/"))
    if not commit and len(ref) >= SHORT_SHA_LENGTH:
        commit = next((item for sha, item in list(world.commits.items()) if sha.startswith(ref)), None)
    if not commit or commit.at > call.now:
        raise ApiError(missing_status, f"No commit found for SHA: {ref}")
    return commit


def _history(call: Call, tip: Commit) -> list[Commit]:
    """Return `tip` and every ancestor, newest first: like GitHub, it mixes in the commits of merged branches."""
    return sorted(call.world.objects.ancestors(tip), key=lambda commit: commit.at, reverse=True)


ROUTES = [
    Route("repo", r"", get_repository),
    Route("commits", r"/commits", list_commits),
    Route("commit", r"/commits/(.+)", get_commit),
    Route("compare", r"/compare/(.+?)\.\.\.(.+)", compare),
]
