"""Finds the first cause in what one test or one child process printed."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ingest.parsers.logs.messages import rust_error
from ingest.parsers.logs.rules import Role, Rule, RuleSet
from ingest.parsers.logs.scorer import CONVINCING, word_score
from ingest.parsers.logs.tracebacks import (
    SYMPTOMS,
    TRACEBACK,
    Raised,
    find_exception,
    first_statement,
    has_no_message,
    is_aftermath,
    is_exit,
)
from ingest.records.failures import FailureKind

MAX_LINES = 2000
MAX_TRACEBACK_LINES = 300
VAGUE_RULES = ("error-line", "shell")
FATAL_GPU_RULES = frozenset({"gpu-hang", "gpu-memory-fault", "hsa-error"})
"""After one of these the runtime aborts the process, so nothing that follows is the cause."""


class Weight(IntEnum):
    """How much an error explains. Among equals, the first printed wins."""

    EXIT = 0
    SIGNAL = 1
    AFTERMATH = 2
    CAUSE = 3
    GPU_FAULT = 4


class Cause(NamedTuple):
    """An error in some output."""

    raised: Raised
    rule: Rule | None
    """None for an exception that no rule knows."""

    @property
    def is_exit(self) -> bool:
        """Whether it only says that the process ended."""
        return self.weight <= Weight.SIGNAL

    @property
    def weight(self) -> Weight:
        """How much it explains."""
        rule = self.rule
        if rule is None or not rule.builtin:
            return Weight.CAUSE
        if rule.name in FATAL_GPU_RULES:
            return Weight.GPU_FAULT
        if rule.role is Role.EXIT:
            return Weight.SIGNAL if rule.kind is FailureKind.CRASH else Weight.EXIT
        is_vague = rule.name in VAGUE_RULES or has_no_message(self.raised.error)
        if is_vague or rule.role is Role.AFTERMATH or rule.kind is FailureKind.NETWORK:
            return Weight.AFTERMATH
        return Weight.CAUSE


def first_cause(lines: Sequence[str], rules: RuleSet) -> Cause | None:
    """Return the earliest of the weightiest errors in some output."""
    skipped = max(0, len(lines) - MAX_LINES)
    best: Cause | None = None
    traceback_end = 0
    for index in range(skipped, len(lines)):
        line = lines[index].strip()
        if not line:
            continue
        rule = rules.match(line)
        cause = None
        if rule and rule.name in FATAL_GPU_RULES:
            return Cause(Raised(error_text(rule, line), index), rule)
        if line.endswith(TRACEBACK) and index >= traceback_end and not (rule and rule.role is Role.IGNORE):
            traceback_end = _end_of_chain(lines, index)
            raised = find_exception("\n".join(lines[index:traceback_end]), rules)
            if raised:
                cause = Cause(raised._replace(lines_down=index + raised.lines_down), rules.match(raised.error))
        elif rule and rule.names_a_cause and (index >= traceback_end or rule.kind in SYMPTOMS):
            cause = Cause(describe_line(rule, lines[index : index + 4])._replace(lines_down=index), rule)
        if cause and (best is None or cause.weight > best.weight):
            best = cause
    return best


def last_complaint(lines: Sequence[str], rules: RuleSet) -> Raised | None:
    """Return the last line that reads like an error, in output where no rule finds one."""
    for index in range(len(lines) - 1, max(-1, len(lines) - MAX_LINES), -1):
        if word_score(lines[index]) >= CONVINCING and not rules.match(lines[index]):
            return Raised(lines[index].strip(), index)
    return None


def describe_line(rule: Rule, lines: Sequence[str]) -> Raised:
    """Return the error on the first of these lines, completed from those below where it only introduces them."""
    panic = rust_error(lines[:3]) if rule.name == "panic" and "panicked" in lines[0] else None
    return panic or Raised(first_statement("\n".join([error_text(rule, lines[0]), *lines[1:]])), 0)


def error_text(rule: Rule, line: str) -> str:
    """Return the part of a line that states the error, without a test's name or other output before it."""
    error = (rule.compiled.search(line) or {}).get("error") if "<error>" in rule.pattern else None
    if error:
        return line[line.find(error) :].strip()
    test, space, rest = line.partition(" ")
    return (rest if space and ".py::" in test else line.removeprefix("##[error]")).strip()


def may_hide_cause(error: str, output: bytes, rules: RuleSet) -> bool:
    """Return whether it is worth searching a failed test's output. Searching every one would be slow."""
    return not error or is_aftermath(error, rules) or b"GPU" in output or b"HSA_STATUS" in output


def prefer_child(error: str, cause: Cause, rules: RuleSet) -> bool:
    """Return whether what a test's output shows says more than the test's own error."""
    if cause.weight is Weight.GPU_FAULT:
        return True
    if not error or is_exit(error, rules):
        return cause.weight > Weight.EXIT
    return is_aftermath(error, rules) and cause.weight is Weight.CAUSE


def _end_of_chain(lines: Sequence[str], start: int) -> int:
    """Return where the next traceback starts that is not chained to the one at `start`."""
    end = min(len(lines), start + MAX_TRACEBACK_LINES)
    for index in range(start + 1, end):
        if lines[index].endswith(TRACEBACK) and "above exception" not in "".join(lines[index - 2 : index]):
            return index
    return end
