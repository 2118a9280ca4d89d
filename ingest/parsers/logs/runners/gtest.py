"""Reads GoogleTest, which prints a test's failed checks between its RUN line and its verdict."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ingest.parsers.logs.attempts import PROCESS_DIED_RULE, Attempt
from ingest.parsers.logs.messages import gtest_error
from ingest.parsers.logs.outputs import Weight, first_cause
from ingest.parsers.logs.places import Block, Line
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.base import Groups, Runner, reads
from ingest.parsers.logs.tracebacks import SYMPTOMS
from ingest.records.failures import FailureKind

STARTED = "[ RUN      ] "
VERDICTS = ("[       OK ]", "[  FAILED  ]", "[  SKIPPED ]", " ran. (")
MAX_CHECKS = 100
EXIT_LINES = ("##[error]Process completed", 'The command "')


class _Check(NamedTuple):
    offset: int
    """In the whole log."""
    attempt: Attempt


class GoogleTest(Runner):
    """Gives each failed test its first failed check. Also reads absltest, which prints the same verdicts."""

    rule = "gtest"

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(rules)
        self._checks: dict[int | None, list[_Check]] = {}
        """Those that no verdict has claimed, by the ctest test that printed them."""
        self._last_check = 0
        self._searched_to = 0
        self._listed: set[str] = set()
        self.deaths: list[Attempt] = []
        """Tests in which a process died. Under ctest or Bazel, their readers know better."""

    @reads(r"^(?:\S+:\d+|unknown file): Failure$|^\S+\(\d+\): error: (?:Expected|Value of|Failed|The diff)")
    def read_check(self, groups: Groups, block: Block, start: int) -> None:
        """Keep the first failed check since a test started."""
        checks = self._checks.setdefault(block.sources.get(start), [])
        since_last = block.text[max(0, self._last_check - block.offset) : start]
        self._last_check = block.offset + start
        is_first = not checks or STARTED.encode() in since_last or b"[  FAILED  ]" in since_last
        if not is_first or len(checks) >= MAX_CHECKS:
            return
        raised = gtest_error([block.line(start), *(line.text for line in islice(block.lines_below(start), 12))])
        attempt = Attempt(None, self.place(block, start), raised.error, location=raised.location)
        checks.append(_Check(block.offset + start, attempt))

    @reads(r"^\[  FAILED  \] (?P<name>[\w/]+\.[\w/][^ ,]*(?: \(.*?\))??)(?:, where .*?)?(?: \(\d+ ms\))?$")
    def read_verdict(self, groups: Groups, block: Block, start: int) -> None:
        """List a test. The summary repeats it, and names those whose output is missing."""
        name = groups["name"]
        checks = self._checks.get(block.sources.get(start), [])
        started = -1
        if checks:
            started = block.text.rfind(f"{STARTED}{name}\n".encode(), max(0, start - block.MARGIN_BYTES), start)
        own_checks = [check for check in checks if started < 0 or check.offset > block.offset + started]
        del checks[len(checks) - len(own_checks) :]
        if own_checks:
            self.fail(replace(own_checks[0].attempt, test=_test_id(name)))
        elif name not in self._listed:
            self.fail(Attempt(_test_id(name), self.place(block, start)))
        if not self.overflowed:
            self._listed.add(name)

    @reads(r"^\[=+\] \d+ tests? from \d+ test (?:suite|case)s? ran")
    def read_end(self, groups: Groups, block: Block, start: int) -> None:
        """List the checks that failed outside any test, in the global environment or in a suite's set-up."""
        for check in self._checks.pop(block.sources.get(start), []):
            self.fail(check.attempt)

    @reads(r"^\[=+\] Running \d+ tests? from ")
    def read_start(self, groups: Groups, block: Block, start: int) -> None:
        """See whether the program before this one died."""
        self._checks.pop(block.sources.get(start), None)
        if not block.sources:
            self._find_death(block, start)

    def close(self, block: Block, start: int) -> None:
        """See whether the last program died."""
        self._find_death(block, block.line_end(start))

    def _find_death(self, block: Block, end: int) -> None:
        started = block.text.rfind(STARTED.encode(), max(0, end - block.MARGIN_BYTES), end)
        if started < 0 or block.offset + started < self._searched_to:
            return
        self._searched_to = block.offset + end
        if any(block.text.find(verdict.encode(), started, end) >= 0 for verdict in VERDICTS):
            return
        lines = list(block.lines(started, end))
        test, index = unfinished_test(lines)
        if test is None or len(self.deaths) >= MAX_CHECKS:
            return
        output = lines[index + 1 :]
        cause = first_cause([line.text for line in output], self.rules)
        exited = bool(output) and output[-1].text.startswith(EXIT_LINES)
        is_fatal = cause and cause.rule and cause.rule.kind in SYMPTOMS
        if cause and (is_fatal or (exited and cause.weight >= Weight.AFTERMATH)):
            place = block.place(output[cause.raised.lines_down].start)
            self.deaths.append(Attempt(test, place, cause.raised.error, rule=self.rule))
        elif exited:
            error = output[-1].text.removeprefix("##[error]")
            self.deaths.append(
                Attempt(test, block.place(lines[index].start), error, FailureKind.CRASH, PROCESS_DIED_RULE)
            )


def unfinished_test(lines: Sequence[Line]) -> tuple[str | None, int]:
    """Return the test that started in these lines and has no verdict, and the index of its RUN line."""
    for index in range(len(lines) - 1, -1, -1):
        text = lines[index].text
        if any(verdict in text for verdict in VERDICTS):
            break
        if text.startswith(STARTED):
            return _test_id(text.removeprefix(STARTED).strip()), index
    return None, -1


def _test_id(name: str) -> str:
    return name.replace(".", "::", 1)
