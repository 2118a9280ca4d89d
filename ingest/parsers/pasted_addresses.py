"""What an address on GitHub, or on PyTorch's HUD, points at."""

import re
from typing import NamedTuple
from urllib.parse import unquote

NAME = r"[\w.-]+/[\w.-]+?"
URL = re.compile(rf"(?:https?://[^/\s]+|(?:www\.)?github\.com)/(hud/|pr/)?({NAME})(?:\.git)?([/?#]\S*)?", re.I)
SHORT_PULL = re.compile(rf"({NAME})#(\d+)")
PATH_PATTERNS = (
    ("job", r"/actions/runs/\d+/(?:attempts/\d+/)?jobs?/(\d{5,})"),
    ("job", r"/(?:runs/|job/|\S*[?&]check_run_id=)(\d+)"),
    ("run", r"/(?:actions/runs|run)/(\d+)"),
    ("commit", r"/(?:pull/\d+/)?(?:commits?|changes|tree)/([0-9a-f]{7,64})(?:$|[/?#])"),
    ("pull", r"/(?:pull|issues)/(\d+)"),
    ("branch", r"/(?:tree|commits)/([^?#]+)"),
)
"""The first that fits the rest of the address wins."""


class PastedUrl(NamedTuple):
    repository: str
    kind: str
    """`job`, `run`, `commit`, `pull`, `branch`, or `repository` for any other page."""
    key: str = ""


def parse_pasted_url(text: str) -> PastedUrl | None:
    if short := SHORT_PULL.fullmatch(text):
        return PastedUrl(short[1], "pull", short[2])
    if not (address := URL.fullmatch(text.strip("<>"))):
        return None
    prefix, name, rest = address.groups("")
    rest = {"hud/": "/tree", "pr/": "/pull"}.get(prefix, "") + rest
    for kind, pattern in PATH_PATTERNS:
        if found := re.match(pattern, rest, re.I):
            return PastedUrl(name, kind, unquote(found[1]).rstrip("/"))
    return PastedUrl(name, "repository")
