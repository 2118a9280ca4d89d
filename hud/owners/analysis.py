"""Parses CODEOWNERS and `# Owner(s):` lines, and finds a test's file among a repository's paths."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import re2

CODEOWNERS_PATHS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
"""GitHub uses the first that exists."""
HANDLE = re.compile(r"@[\w-]+(/[\w.-]+)?")
OWNER = re.compile(rf"{HANDLE.pattern}|[^@\s]+@[^@\s]+")
WORD = re.compile(r"(?:\\.|[^\s\\])+")
UNSUPPORTED_PATTERN = re.compile(r"^!|^\\#|(?<!\\)\[|\*\*\*")
PATTERN_TOKEN = re.compile(r"(?<![^/])\*\*/|(?<![^/])\*\*$|\\?.")
WILDCARDS = {"**/": "(?:.*/)?", "**": ".+", "*": "[^/]*", "?": "[^/]"}
OWNER_LINE = re.compile(r"^# Owner\(s\): (.*)", re.MULTILINE)
NO_OWNER_LABEL = "module: unknown"
"""PyTorch's linter demands a line in each file, and this is what a file without an owner says."""


@dataclass(frozen=True)
class Rule:
    """One line of CODEOWNERS."""

    pattern: "re2._Regexp"
    owners: list[str]


def parse_codeowners(text: str) -> list[Rule]:
    """Return the rules of a CODEOWNERS file, in order. Like GitHub, it skips invalid lines."""
    rules = []
    for line in text.splitlines():
        words = WORD.findall(re.split(r"(?:^|\s)#", line, maxsplit=1)[0])
        if words and not UNSUPPORTED_PATTERN.search(words[0]) and all(map(OWNER.fullmatch, words[1:])):
            rules.append(Rule(_compile(words[0]), words[1:]))
    return rules


def _compile(pattern: str) -> "re2._Regexp":
    """Compile a CODEOWNERS pattern into an expression that matches whole paths."""
    start = "" if "/" in pattern.removesuffix("/") else "(?:.*/)?"
    tokens = PATTERN_TOKEN.findall(pattern.strip("/"))
    middle = "".join(WILDCARDS.get(token) or re2.escape(token[-1]) for token in tokens)
    if pattern.endswith("/*"):
        # Unlike in .gitignore, `docs/*` leaves out the folders in `docs`.
        return re2.compile(start + middle)
    end = "/.*" if pattern.endswith("/") else "(?:/.*)?"
    return re2.compile(start + middle + end)


def code_owners(rules: list[Rule], path: str) -> list[str]:
    """Return the owners of the last rule that matches the path."""
    return next((rule.owners for rule in reversed(rules) if rule.pattern.fullmatch(path)), [])


def is_handle(owner: str) -> bool:
    """Return whether an owner is a `@user` or an `@org/team`, and so neither a label nor an email address."""
    return bool(HANDLE.fullmatch(owner))


def owner_labels(source: str) -> list[str] | None:
    """Return the issue labels on a Python file's first `# Owner(s):` line, or None if it has no valid one."""
    match = OWNER_LINE.search(source)
    try:
        labels = json.loads(match[1]) if match else None
    except (ValueError, RecursionError):
        return None
    if not isinstance(labels, list) or not all(isinstance(label, str) and label.isprintable() for label in labels):
        return None
    return [label for label in dict.fromkeys(labels) if label and label != NO_OWNER_LABEL]


def locate_files(files: Iterable[str], paths: Collection[str]) -> dict[str, str]:
    """Map each file, as a test id spells it, to its path in the repository. One with no certain path is left out.

    An id lacks a leading `test/`, and any folder that the test runner was started in.
    """
    by_name = defaultdict(list)
    for path in paths:
        by_name[path.rpartition("/")[2]].append(path)
    located = {}
    for file in files:
        namesakes = by_name.get(file.rpartition("/")[2], [])
        exact = [path for path in (f"test/{file}", file) if path in namesakes]
        matches = exact[:1] or [path for path in namesakes if path.endswith(f"/{file}")]
        if len(matches) == 1:
            located[file] = matches[0]
    return located
