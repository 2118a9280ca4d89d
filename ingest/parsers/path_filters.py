"""A workflow's `paths` or `paths-ignore`, which decide whether a pull request starts it."""

import re
from collections.abc import Sequence

import re2
import yaml

from ingest.parsers.text import storable

PULL_EVENTS = ("pull_request", "pull_request_target")
TOKEN = re.compile(r"\*\*/|\*\*|\*|\[[\w-]+\]|\\?.")
WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "?", "+": "+"}
MAX_FILES = 300
"""GitHub looks at no more, so what it did with a larger change cannot be told."""


def read_path_filter(workflow: bytes) -> list[str] | None:
    """As `paths` would write it. None unless every pull request event of the workflow has a filter."""
    try:
        events = yaml.load(workflow, yaml.BaseLoader)["on"]
        (trigger,) = (events[name] for name in PULL_EVENTS if name in events)
        paths = trigger.get("paths")
        ignored = trigger.get("paths-ignore")
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError, RecursionError):
        return None
    patterns = paths or ignored
    patterns = [patterns] if isinstance(patterns, str) else patterns
    if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
        return None
    patterns = [storable(pattern) for pattern in patterns]
    return patterns if paths else ["**", *(f"!{pattern}" for pattern in patterns)]


def filter_excludes(patterns: Sequence[str], files: Sequence[str]) -> bool:
    """Whether the filter is sure not to start its workflow. The last pattern that fits a file decides for it."""
    if not 0 < len(files) <= MAX_FILES:
        return False
    try:
        rules = [(_expression(item.removeprefix("!")), not item.startswith("!")) for item in reversed(patterns)]
    except re2.error:
        return False
    return not any(next((starts for rule, starts in rules if rule.fullmatch(file)), False) for file in files)


def _expression(pattern: str) -> "re2._Regexp":
    def part(token: str) -> str:
        return WILDCARDS.get(token) or (token if len(token) > 2 else re2.escape(token[-1]))

    options = re2.Options()
    options.log_errors = False
    return re2.compile("".join(map(part, TOKEN.findall(pattern))), options)
