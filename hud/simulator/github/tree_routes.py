"""The files of `World.contents`, as git's trees and blobs."""

import base64
import hashlib

from hud.simulator.github.calls import ApiError, Call, Route, json_reply
from hud.simulator.github.transport import Reply


def get_tree(call: Call, ref: str) -> Reply:
    """List the files of the default branch: those of its root, or with `recursive` all."""
    if ref != call.world.default_branch:
        raise ApiError
    entries = [
        {"path": path, "mode": "100644", "type": "blob", "sha": _blob_sha(text), "size": len(text.encode())}
        for path, text in sorted(call.world.contents.items())
        if "recursive" in call.query or "/" not in path
    ]
    return json_reply({"tree": entries, "truncated": False})


def get_blob(call: Call, sha: str) -> Reply:
    """Return a file's content, in base64."""
    for text in call.world.contents.values():
        if _blob_sha(text) == sha:
            return json_reply({"sha": sha, "encoding": "base64", "content": base64.encodebytes(text.encode()).decode()})
    raise ApiError


def _blob_sha(text: str) -> str:
    content = text.encode()
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


ROUTES = [
    Route("tree", r"/git/trees/(.+)", get_tree),
    Route("blob", r"/git/blobs/(\w+)", get_blob),
]
