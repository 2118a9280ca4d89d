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
    short = SHORT_PULL.fullmatch(text)
    if short:
        return PastedUrl(short[1], "pull", short[2])
    address = URL.fullmatch(text.strip("<>"))
    if not address:
        return None
    prefix, name, rest = address.groups("")
    rest = {"hud/": "/tree", "pr/": "/pull"}.get(prefix, "") + rest
    for kind, pattern in PATH_PATTERNS:
        found = re.match(pattern, rest, re.I)
        if found:
            return PastedUrl(name, kind, unquote(found[1]).rstrip("/"))
    return PastedUrl(name, "repository")
