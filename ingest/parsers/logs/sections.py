"""Reads the section that pytest or unittest prints about one failed test."""

import re
from typing import NamedTuple

from ingest.limits import KB
from ingest.parsers.logs.attempts import Attempt
from ingest.parsers.logs.outputs import first_cause, may_hide_cause, prefer_child
from ingest.parsers.logs.places import REACH_BYTES, Block
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.tracebacks import Raised, find_exception, first_statement, reproduce_command
from ingest.records.failures import FailureKind

MAX_SECTION_BYTES = 120 * KB
INTERNAL_ERROR = b"INTERNALERROR>"
# Each section ends where the next starts, so that no text is read twice.
NEXT_SECTION = rb"_++ _?[^_ ]|(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]++s\])?: \w++[ .]|##\[|-{70}\nRan "
TRACEBACK_END = re.compile(rb"\n(?:" + NEXT_SECTION + rb"|={3}|-{3,}+ (?:(?P<captured>Captured)|generated))")
CAPTURED_END = re.compile(rb"\n(?:" + NEXT_SECTION + rb"|=++ [a-zA-Z])")


class Section(NamedTuple):
    """What was read of one failed test's section."""

    attempt: Attempt
    text: str
    """Without the captured output."""
    has_exception: bool


def read_section(block: Block, start: int, rules: RuleSet, rule: str, reach: int = REACH_BYTES) -> Section:
    """Read the section whose title is at `start`. If its error blames a child process, use the child's own."""
    limit = block.line_start(min(len(block.text), start + MAX_SECTION_BYTES))
    ending = TRACEBACK_END.search(block.text, start, limit)
    end = ending.start() if ending else limit
    text = block.text[start:end].decode(errors="replace")
    exception = find_exception(text, rules)
    raised = exception or Raised(first_statement(text.partition("\n")[2].lstrip("-")), 0)
    attempt = Attempt(
        None,
        block.place(_line_offset(block, start, end, raised.lines_down), reach),
        raised.error,
        rule=rule,
        first=block.number_at(start),
        reproduce=reproduce_command(text),
        location=raised.location,
    )
    if ending and ending["captured"]:
        captured_end = CAPTURED_END.search(block.text, ending.end(), limit)
        attempt = with_cause_in(attempt, block, end + 1, captured_end.start() if captured_end else limit, rules)
    return Section(attempt, text, exception is not None)


def with_cause_in(attempt: Attempt, block: Block, start: int, end: int, rules: RuleSet) -> Attempt:
    """Return the attempt with the error that its output in `block.text[start:end]` shows, if that says more."""
    if not may_hide_cause(attempt.error, block.text[start:end], rules):
        return attempt
    lines = list(block.lines(start, end))
    cause = first_cause([line.text for line in lines], rules)
    if cause is None or not prefer_child(attempt.error, cause, rules):
        return attempt
    place = block.place(lines[cause.raised.lines_down].start)
    return attempt.caused_by(Attempt(None, place, cause.raised.error, location=cause.raised.location))


def read_internal_error(block: Block, start: int, rules: RuleSet) -> tuple[Attempt, int]:
    """Read the traceback that pytest prints when it or a plugin fails. Also return the offset where it ends."""
    end = start
    while end < start + MAX_SECTION_BYTES and block.text.startswith(INTERNAL_ERROR, end):
        end = block.line_end(end)
    lines = [line.text[len(INTERNAL_ERROR) + 1 :] for line in block.lines(start, end)]
    raised = find_exception("\n".join(lines), rules) or Raised(first_statement(lines[-1]), len(lines) - 1)
    place = block.place(_line_offset(block, start, end, raised.lines_down))
    kind = rules.match(raised.error)
    attempt = Attempt(
        None,
        place,
        raised.error,
        kind.kind if kind and kind.names_a_cause else FailureKind.OTHER,
        "pytest-internal-error",
        location=raised.location,
    )
    return attempt, end


def _line_offset(block: Block, start: int, end: int, lines_down: int) -> int:
    text = block.text[start:end]
    return start + len(text) - len(text.split(b"\n", lines_down)[-1])
