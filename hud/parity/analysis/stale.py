"""Reads what a skip reason waits for: a ROCm version, or an issue."""

import re
from collections.abc import Iterator

from ingest.parsers.conventions import ParityConventions

VERSION = re.compile(r"\d{1,9}(\.\d{1,9})*")
ISSUE_URL = re.compile(r"https?://(?P<host>[\w.:-]+)/(?P<name>[\w-]+/[\w-][\w.-]*)/issues/(?P<number>\d{1,9})\b", re.A)


def version_key(text: str) -> tuple[int, ...]:
    """Return the numbers that a version such as `7.14.0-rc1` starts with."""
    match = VERSION.match(text)
    return tuple(map(int, match[0].split("."))) if match else ()


def is_guard_met(reason: str, rocm: str, rules: ParityConventions) -> bool:
    """Return whether the reason asks for a ROCm version that `rocm` satisfies."""
    guard = rules.version_guards.search(reason)
    needed = version_key(guard["version"] or "") if guard else ()
    if not guard or not needed:
        return False
    running = (*version_key(rocm), *[0] * len(needed))[: len(needed)]
    return running > needed if guard.groupdict().get("above") else running >= needed


def linked_issues(reason: str, host: str) -> Iterator[tuple[str, int]]:
    """Yield the repository, in lower case, and the number of each issue on this host that the reason links to."""
    for match in ISSUE_URL.finditer(reason):
        if match["host"].lower().removeprefix("www.") == host:
            yield match["name"].lower(), int(match["number"])
