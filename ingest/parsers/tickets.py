"""Finds the keys of a tracker's tickets, such as SWDEV-542659, in free text."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import urlsplit

KEY = re.compile(r"(?<![A-Za-z0-9])(?P<project>[A-Z][A-Z0-9]{1,30})-\d{1,9}(?![A-Za-z0-9]|\.\d)")
PLACEHOLDER = "{key}"
NOT_A_PROJECT = re.compile("AES|AVX|BF|BSD|CRC|CUDA|CVE|CWE|FP|GCC|GPL|GPT|IEEE|INT|ISO|LLVM|MI|PEP|PR|RFC|SHA|UTF|X86")


def find_tickets(text: str, projects: Collection[str] = ()) -> Iterator[re.Match[str]]:
    """Yield a match for each ticket key of the given projects.

    With no projects named, anything of that shape counts, except well-known names like UTF-8.
    """
    keys = KEY.finditer(text)
    if projects:
        return (key for key in keys if key["project"] in projects)
    return (key for key in keys if not NOT_A_PROJECT.fullmatch(key["project"]))


def ticket_keys(text: str, projects: Collection[str] = ()) -> list[str]:
    """Return the distinct ticket keys in the text, in order."""
    return list(dict.fromkeys(key.group() for key in find_tickets(text, projects)))


def ticket_url(tracker: str, key: str) -> str:
    """Return a ticket's URL. `tracker` contains `{key}`, or comes before the key. A bare host is taken for Jira."""
    if PLACEHOLDER in tracker:
        return tracker.replace(PLACEHOLDER, key)
    if not urlsplit(tracker).path.strip("/") and "?" not in tracker:
        return f"{tracker.rstrip('/')}/browse/{key}"
    return tracker + key if tracker.endswith(("/", "=")) else f"{tracker}/{key}"
