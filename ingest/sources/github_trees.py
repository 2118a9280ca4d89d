"""Reads a repository's files through GitHub's trees and blobs, which have no limit of 1 MB."""

import base64
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ingest.parsers.text import storable
from ingest.sources.errors import SourceError
from ingest.sources.github import GitHub

NO_TREE_STATUSES = (403, 404, 409)
"""The token may not read the code, the branch is missing, or the repository is empty."""


@dataclass(frozen=True)
class Tree:
    """A branch's files, each with the SHA of its content. GitHub truncates a list of over 100,000."""

    blobs: dict[str, str]
    truncated: bool = False


def fetch_tree(github: GitHub, branch: str) -> Tree | None:
    """Fetch all the files of a branch with one request, or return None if GitHub has none to show."""

    def read(item: Any) -> Tree:
        files = (entry for entry in item["tree"] if entry["type"] == "blob")
        return Tree({storable(entry["path"]): storable(entry["sha"]) for entry in files}, bool(item.get("truncated")))

    try:
        return github.one(read, f"{github.root}/git/trees/{quote(branch)}", {"recursive": 1})
    except SourceError as error:
        if error.status not in NO_TREE_STATUSES:
            raise
        return None


def fetch_blob_text(github: GitHub, sha: str) -> str:
    """Fetch a file's text by the SHA of its content."""
    content = github.one(lambda item: base64.b64decode(item["content"]), f"{github.root}/git/blobs/{quote(sha)}")
    return storable(content.decode("utf-8-sig", "replace"))
