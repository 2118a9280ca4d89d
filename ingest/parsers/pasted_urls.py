"""Parses a pasted URL of GitHub or of PyTorch's HUD into what it points at."""

import re
from typing import NamedTuple
from urllib.parse import unquote

NAME = r"[\w.-]+/[\w.-]+?"
SITE = r"(?:https?://[^/\s]+|(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?)"
URL = re.compile(rf"{SITE}/(hud/|pr/)?({NAME})(?:\.git)?([/?#]\S*)?", re.I)
WITHOUT_REPOSITORY = re.compile(rf"{SITE}/(?:pr/(?P<pull>\d+)|commit/(?P<commit>[0-9a-f]{{7,64}}))/?(?:[?#]\S*)?", re.I)
"""PyTorch's HUD leaves its own repository out of these."""
SHORT_PULL = re.compile(rf"({NAME})#(\d+)")
PATH_PATTERNS = (
    ("job", r"/actions/runs/\d+/(?:attempts/\d+/)?jobs?/(\d{5,})"),
    ("job", r"/(?:runs/|job/|\S*[?&]check_run_id=)(\d+)"),
    ("run", r"/(?:actions/runs|run)/(\d+)"),
    ("commit", r"/(?:pull/\d+/)?(?:commits?|changes|tree)/([0-9a-f]{7,64})(?:$|[/?#])"),
    ("pull", r"/(?:pull|issues)/(\d+)"),
    ("branch", r"/(?:tree|commits)/([^?#]+)"),
)
"""The first that matches the rest of the URL wins."""


class PastedUrl(NamedTuple):
    """What a URL points at. `key` is the id, number, SHA or branch name."""

    repository: str
    """Empty if the URL names none."""
    kind: str
    """`job`, `run`, `commit`, `pull`, `branch`, or `repository` for any other page."""
    key: str = ""


def parse_pasted_url(text: str) -> PastedUrl | None:
    """Return what a URL or `OWNER/NAME#123` points at, or None if the text is neither."""
    short = SHORT_PULL.fullmatch(text)
    if short:
        name, number = short.groups()
        return PastedUrl(name, "pull", number)
    bare = WITHOUT_REPOSITORY.fullmatch(text.strip("<>"))
    if bare and bare.lastgroup:
        return PastedUrl("", bare.lastgroup, bare[bare.lastgroup])
    url = URL.fullmatch(text.strip("<>"))
    if not url:
        return None
    prefix, name, rest = url.groups("")
    rest = {"hud/": "/tree", "pr/": "/pull"}.get(prefix, "") + rest
    for kind, pattern in PATH_PATTERNS:
        match = re.match(pattern, rest, re.I)
        if match:
            return PastedUrl(name, kind, unquote(match[1]).rstrip("/"))
    return PastedUrl(name, "repository")
