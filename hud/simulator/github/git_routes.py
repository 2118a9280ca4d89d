"""Refs, git's commit objects, and merging into a branch."""

from hud.simulator.entities import Commit
from hud.simulator.github.calls import ApiError, Call, Json, Route, json_reply
from hud.simulator.github.payloads import commit_json, signature_json
from hud.simulator.github.transport import Reply
from hud.simulator.objects import MergeConflictError


def get_ref(call: Call, name: str) -> Reply:
    """Return the ref `heads/NAME` or `tags/NAME`."""
    commit = _refs(call).get(name)
    if not commit:
        raise ApiError
    return json_reply(_ref_json(name, commit))


def list_matching_refs(call: Call, prefix: str) -> Reply:
    """List the refs whose names start with a prefix."""
    refs = _refs(call)
    return json_reply([_ref_json(name, refs[name]) for name in sorted(refs) if name.startswith(prefix)])


def create_ref(call: Call) -> Reply:
    """Create a branch or a tag."""
    ref = call.field("ref")
    name = ref.removeprefix("refs/")
    if not ref.startswith(("refs/heads/", "refs/tags/")):
        raise ApiError(422, f"{ref} is not a valid ref name.")
    if name in _refs(call):
        raise ApiError(422, "Reference already exists")
    return json_reply(_set_ref(call, name, _object(call, call.field("sha"))), 201)


def update_ref(call: Call, name: str) -> Reply:
    """Move a ref. Without `force`, only forward."""
    commit = _object(call, call.field("sha"))
    old = _existing_ref(call, name)
    if not call.body.get("force") and old not in call.world.objects.ancestors(commit):
        raise ApiError(422, "Update is not a fast forward")
    return json_reply(_set_ref(call, name, commit))


def delete_ref(call: Call, name: str) -> Reply:
    """Delete a branch or a tag."""
    call.require_write()
    _existing_ref(call, name)
    kind, _, short_name = name.partition("/")
    (call.world.set_tag if kind == "tags" else call.world.set_branch)(short_name, None)
    return Reply(204)


def get_git_commit(call: Call, sha: str) -> Reply:
    """Return a commit object, with its tree."""
    if sha not in call.world.commits:
        raise ApiError
    return json_reply(_git_commit_json(call, call.world.commits[sha]))


def create_git_commit(call: Call) -> Reply:
    """Create a commit object, on no branch."""
    message = call.field("message")
    parents = [_object(call, sha) for sha in call.body.get("parents", ())]
    author = call.body.get("author", {}).get("name", call.login)
    try:
        commit = call.world.objects.commit_tree(call.now, parents, message, author, call.field("tree"))
    except KeyError:
        raise ApiError(422, "Tree SHA does not exist") from None
    return json_reply(_git_commit_json(call, commit), 201)


def merge_into_branch(call: Call) -> Reply:
    """Merge a commit into a branch, or answer 409 if they conflict."""
    objects = call.world.objects
    branch = call.field("base")
    tip = call.world.tip(branch, call.now)
    head = call.world.commits.get(call.field("head"))
    if not tip or not head:
        raise ApiError
    if head in objects.ancestors(tip):
        return Reply(204)
    try:
        tree = objects.merge(tip, head)
    except MergeConflictError:
        raise ApiError(409, "Merge conflict") from None
    commit = objects.commit_tree(call.now, [tip, head], call.body.get("commit_message", "Merge"), call.login, tree)
    call.world.set_branch(branch, commit)
    document = commit_json(call, commit)
    document["commit"]["tree"] = {"sha": tree}
    return json_reply(document, 201)


def _refs(call: Call) -> dict[str, Commit]:
    """Return the commit of each ref, by its name without `refs/`. Forks' branches are not among them."""
    world = call.world
    tips = {f"heads/{name}": world.tip(name, call.now) for name in list(world.branches) if ":" not in name}
    tags = {f"tags/{name}": commit for name, commit in world.tags.items()}
    return {name: commit for name, commit in (tips | tags).items() if commit}


def _existing_ref(call: Call, name: str) -> Commit:
    commit = _refs(call).get(name)
    if not commit:
        raise ApiError(422, "Reference does not exist")
    return commit


def _set_ref(call: Call, name: str, commit: Commit) -> Json:
    kind, _, short_name = name.partition("/")
    (call.world.set_tag if kind == "tags" else call.world.set_branch)(short_name, commit)
    return _ref_json(name, commit)


def _object(call: Call, sha: str) -> Commit:
    if sha not in call.world.commits:
        raise ApiError(422, "Object does not exist")
    return call.world.commits[sha]


def _ref_json(name: str, commit: Commit) -> Json:
    return {"ref": f"refs/{name}", "object": {"type": "commit", "sha": commit.sha}}


def _git_commit_json(call: Call, commit: Commit) -> Json:
    signature = {**signature_json(commit), "date": commit.at}
    return {
        "sha": commit.sha,
        "message": commit.message,
        "author": signature,
        "committer": signature,
        "tree": {"sha": call.world.objects.tree_of(commit)},
        "parents": [{"sha": sha} for sha in commit.parents],
    }


ROUTES = [
    Route("ref", r"/git/ref/(.+)", get_ref),
    Route("matching_refs", r"/git/matching-refs/(.*)", list_matching_refs),
    Route("git_commit", r"/git/commits/(\w+)", get_git_commit),
    Route("create_ref", r"/git/refs", create_ref, "POST"),
    Route("update_ref", r"/git/refs/(.+)", update_ref, "PATCH"),
    Route("delete_ref", r"/git/refs/(.+)", delete_ref, "DELETE"),
    Route("create_git_commit", r"/git/commits", create_git_commit, "POST"),
    Route("merge_into_branch", r"/merges", merge_into_branch, "POST"),
]
