"""Reads the reports of the pytest-retry and flaky plugins, which give a test's bare name and not its id."""

import re
from itertools import takewhile

from ingest.limits import KB
from ingest.parsers.logs.attempts import MAX_TESTS, Attempt
from ingest.parsers.logs.markers import Marker
from ingest.parsers.logs.node_ids import normal_id
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import Block
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.sessions import Session
from ingest.parsers.logs.stacks import test_in_stack
from ingest.parsers.logs.tracebacks import find_exception

EXCEPTION_CLASS = Pattern(r"^\t<class '(?P<name>[\w.]+)'>$")
TRACEBACK_ENTRY = Pattern(r"<TracebackEntry (?P<file>[^>]*(?:/test[^/>]*|_tests?)\.py):\d+>")
FILE_WITH_RETRY = re.compile(rb"\n([^ \n]++(?<=\.py)) [.sxXFE]*+R")
MAX_REPORT_BYTES = 64 * KB


class RetryReports:
    """Remembers each failed try until a line says that the test passed."""

    MARKERS = frozenset({Marker.TRY_FAILED, Marker.TRY_PASSED})

    def __init__(self, rules: RuleSet) -> None:
        self._rules = rules
        self._failed: dict[str, Attempt] = {}

    def read(self, marker: Marker, block: Block, start: int, session: Session) -> None:
        """Read a line that one of `MARKERS` matches, and tell the session of a test that passed on a retry."""
        name = marker.groups(block.line(start)).get("name", "")
        if marker is Marker.TRY_PASSED:
            attempt = self._failed.pop(name, None)
            if attempt:
                session.add_rerun(attempt)
        elif len(self._failed) < MAX_TESTS:
            self._failed[name] = self._read_try(name, block, start, session)

    def _read_try(self, name: str, block: Block, start: int, session: Session) -> Attempt:
        below = (line.text for line in block.lines(block.line_end(start), start + MAX_REPORT_BYTES))
        lines = list(takewhile(lambda line: not line.lstrip().startswith(f"{name} "), below))
        raised = find_exception("\n".join(lines), self._rules)
        error = raised.error if raised else ""
        exception_class = EXCEPTION_CLASS.search(lines[0]) if len(lines) > 1 else None
        if exception_class:  # flaky prints the class, the message and the frames on a line each
            error = f"{exception_class['name']}: {lines[1].strip()}".removesuffix(": ")
            entries = (TRACEBACK_ENTRY.search(line) for line in lines)
            lines = [f'  File "{entry["file"]}", line 1, in test' for entry in entries if entry]
        file = (test_in_stack(lines, session.root) or "").partition("::")[0] or _only_file_with_retries(block, start)
        test = session.rerun_named(name) or normal_id(f"{file}::{name}" if file else name)
        return Attempt(test, block.place(start), error, location=raised.location if raised else "")


def _only_file_with_retries(block: Block, start: int) -> str:
    """Return the file whose progress marks have an `R`, if there is just one."""
    files = set(FILE_WITH_RETRY.findall(block.text, max(0, start - block.MARGIN_BYTES), start))
    return files.pop().decode(errors="replace") if len(files) == 1 else ""
