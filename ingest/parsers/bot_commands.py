"""Finds the command in a comment on a pull request."""

import re
from collections.abc import Mapping
from typing import Any

from ingest.parsers.github_values import MALFORMED_ERRORS, as_id, as_number, required_time
from ingest.parsers.text import storable
from ingest.records.comments import CommandRecord

MARKER_START = "<!-- gpu-hud"
"""Everything that the bot writes begins with this."""
FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
ON_AN_ISSUE = re.compile(r"/issues/\d+#")
MAX_WORD_LENGTH = 40
MAX_ARGUMENTS_LENGTH = 3000


def read_command(comment: Mapping[str, Any], handle: str) -> CommandRecord | None:
    """Return the command in GitHub's JSON for a comment, or None unless a person gave one on a pull request.

    A plain token's owner is a person who may give commands, so the bot's comments are recognized by their marker.
    """
    try:
        body = comment["body"]
        user = comment["user"]
        if body.startswith(MARKER_START) or user.get("type") == "Bot" or user["login"].endswith("[bot]"):
            return None
        line = _find_command_line(body, handle)
        if line is None or ON_AN_ISSUE.search(comment.get("html_url", "")):
            return None
        number = as_number(comment["issue_url"].rpartition("/")[2])
        created_at = required_time(comment["created_at"])
        word, arguments = line
        return CommandRecord(as_id(comment["id"]), number, storable(user["login"]), word, created_at, arguments)
    except MALFORMED_ERRORS:
        return None


def find_command(body: str, handle: str) -> str | None:
    """Return the word after `@handle` on the first line that starts with it, or None.

    The handle alone means `help`. Quotations and code give no command.
    """
    line = _find_command_line(body, handle)
    return line[0] if line else None


def _find_command_line(body: str, handle: str) -> tuple[str, str] | None:
    """Return the command's word, and the rest of its line."""
    mention = re.compile(rf" {{0,3}}@{re.escape(handle)}(?:\[bot\])?[:,]?(?:\s+(\S+)(.*)|\s*)", re.IGNORECASE)
    open_fence = ""
    for line in body.splitlines():
        fence = FENCE.match(line)
        if open_fence:
            if fence and fence[1].startswith(open_fence):
                open_fence = ""
        elif fence:
            open_fence = fence[1]
        else:
            match = mention.fullmatch(line)
            if match:
                word = match[1] or "help"
                arguments = (match[2] or "").strip()[:MAX_ARGUMENTS_LENGTH]
                return storable(word.lower().strip("-.!`")[:MAX_WORD_LENGTH]), storable(arguments)
    return None
