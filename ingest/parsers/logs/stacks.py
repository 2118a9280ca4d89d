"""Names the running test from a stack dump, when pytest was not verbose."""

import re
from collections.abc import Iterable

from ingest.parsers.logs.patterns import Pattern

# Python's own tracebacks have a comma before "in", and faulthandler's do not.
FRAME = Pattern(r'^\s+File "(?P<file>[^"]+\.py)", line \d+,? in (?P<function>\S+)$')
TEST_FILE = Pattern(r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$")
STACK_LINE = re.compile(r"$|\s|[~+-]{3}|(?:Current t|T)hread 0x|Stack \(|Fatal Python error|Extension modules")
MAX_OTHER_LINES = 30


def test_in_stack(lines: Iterable[str], root: str) -> str | None:
    """Return `file::function` for the first frame of a test function. `root` is pytest's root folder, if known."""
    other_lines = 0
    for line in lines:
        frame = FRAME.search(line) if "test" in line else None
        path = frame["file"].replace("\\", "/") if frame else ""
        if frame and frame["function"].startswith("test") and TEST_FILE.matches(path):
            return f"{_relative(path, root)}::{frame['function']}"
        other_lines += not STACK_LINE.match(line)
        if (
            other_lines > MAX_OTHER_LINES
            or "] node down: " in line
            or "Fatal Python error" in line
            or " Timeout +++" in line
        ):
            break
    return None


def innermost_frame(lines: Iterable[str]) -> str:
    """Return the function and file at the top of the stack that faulthandler dumps for the crashed thread."""
    is_current = False
    for line in lines:
        frame = FRAME.search(line) if is_current else None
        if frame:
            return f"{frame['function']} ({frame['file'].rpartition('/')[2]})"
        is_current = line.startswith(("Current thread 0x", "Stack (most recent call first)"))
    return ""


def _relative(path: str, root: str) -> str:
    if root and path.startswith(f"{root}/"):
        return path.removeprefix(f"{root}/")
    folders = path.split("/")
    is_absolute = path.startswith("/") or folders[0].endswith(":")
    if not is_absolute:
        return path
    start = max((index for index, name in enumerate(folders) if name in ("test", "tests")), default=len(folders) - 1)
    return "/".join(folders[start:])
