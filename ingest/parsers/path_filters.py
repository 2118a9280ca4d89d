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
"""GitHub looks at no more, so what it did with a larger change is unknown."""


def read_path_filter(workflow: bytes) -> list[str] | None:
    """Return a workflow file's filter for pull requests, as `paths` would write it.

    Return None unless the workflow has one pull request event, and that has a filter.
    """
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
    """Return whether the filter is sure not to start its workflow for these changed files.

    The last pattern that matches a file decides for it.
    """
    if not 0 < len(files) <= MAX_FILES:
        return False
    try:
        rules = [(_expression(item.removeprefix("!")), not item.startswith("!")) for item in reversed(patterns)]
    except re2.error:
        return False

    def starts_workflow(file: str) -> bool:
        return next((includes for rule, includes in rules if rule.fullmatch(file)), False)

    return not any(map(starts_workflow, files))


def _expression(pattern: str) -> "re2._Regexp":
    """Compile one of GitHub's path patterns into a regular expression."""

    def part(token: str) -> str:
        if token in WILDCARDS:
            return WILDCARDS[token]
        is_character_class = len(token) > 2
        return token if is_character_class else re2.escape(token[-1])

    options = re2.Options()
    options.log_errors = False
    return re2.compile("".join(map(part, TOKEN.findall(pattern))), options)
