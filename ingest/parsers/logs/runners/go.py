"""Reads `go test`, which prints what a test logged below its verdict, or with `-v` above it."""

from collections import Counter
from dataclasses import replace
from itertools import islice, takewhile

from ingest.parsers.logs.attempts import MAX_TESTS, Attempt
from ingest.parsers.logs.messages import go_error
from ingest.parsers.logs.outputs import first_cause
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import REACH_BYTES, Block, Line
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.base import Groups, Runner, reads

GO_RULE = "go-test"
MAX_OUTPUT_BYTES = 4 * REACH_BYTES
MAX_OUTPUT_LINES = 300
SWITCHES = ("=== RUN ", "=== CONT ", "=== NAME ", "=== PAUSE ")
RUNNING = Pattern(r"^\t\t(?P<test>\S+) \(\d\S*s\)$")
TEST_FRAME = Pattern(r"^\S+?\.(?P<test>Test\w*)(?:\.func[\d.]+)?\(")


class GoTest(Runner):
    """Gives each failed test its error and its package. A test that fails only through its subtests is left out."""

    rule = GO_RULE

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(rules)
        self._package: dict[str, Attempt] = {}
        """The failed tests of the package that is being printed."""
        self._last_verdict = ("", 0)
        """The test, and the line."""
        self._output_start = 0
        self._dead_packages: list[Attempt] = []

    @reads(r"^\s*--- FAIL: (?P<test>\S+)")
    def read_verdict(self, groups: Groups, block: Block, start: int) -> None:
        """List a test with the error that it logged."""
        test = groups["test"]
        self._last_verdict = (test, block.number_at(start))
        if len(self._package) > MAX_TESTS:
            self.overflowed = True
            return
        lines = list(takewhile(_is_logged, block.lines_below(start))) or _verbose_output(test, block, start)
        raised = go_error([line.text for line in lines])
        attempt = Attempt(test, self.place(block, start))
        if raised:
            error_start = lines[raised.lines_down].start
            first = attempt.place.number if error_start > start else None
            attempt = Attempt(test, self.place(block, error_start), raised.error, first=first)
        self._package[test] = attempt

    @reads(r"^panic: |^fatal error: [a-z]")
    def read_panic(self, groups: Groups, block: Block, start: int) -> None:
        """Blame the test that has just failed, those that ran out of time, or the one in the first stack."""
        error = block.line(start).partition(" [recovered")[0]
        below = (line.text for line in block.lines_below(start))
        lines = list(takewhile(lambda text: not text.startswith(("FAIL", "panic: ", "fatal error: ")), below))
        test, verdict_line = self._last_verdict
        if "timed out" in error:
            tests = [running["test"] for running in map(RUNNING.search, takewhile(bool, lines)) if running]
        else:
            tests = [test] if block.number_at(start) == verdict_line + 1 else []
        tests = tests or [frame["test"] for frame in map(TEST_FRAME.search, lines) if frame][:1]
        for test in tests if len(self._package) <= MAX_TESTS else ():
            self._package[test] = Attempt(test, self.place(block, start), error)

    @reads(
        r"^(?P<verdict>FAIL|ok  )\s(?P<package>\S+)\s+(?:[\d.]+s|\(cached\)|(?P<unbuilt>\[(?:build|setup) failed\]))"
    )
    def read_package(self, groups: Groups, block: Block, start: int) -> None:
        """End a package. One can fail outside its tests, as when `TestMain` exits."""
        self.has_build_errors |= "unbuilt" in groups
        if groups["verdict"] == "FAIL" and "unbuilt" not in groups and not self._package:
            self._note_dead_package(groups["package"], block, start)
        self._end_package(groups["package"])
        self._output_start = block.offset + block.line_end(start)

    def close(self, block: Block, start: int) -> None:
        """End the last package, and tell namesakes apart by theirs."""
        self._end_package("")
        packages = Counter(test for test, _ in {(attempt.test, attempt.target) for attempt in self.failed})
        for attempt in self.failed:
            if packages[attempt.test] > 1 and attempt.target:
                attempt.test = f"{attempt.target}::{attempt.test}"
        # With no failed test, the search of the whole step finds their cause.
        for attempt in self._dead_packages if self.failed else ():
            self.fail(attempt)

    def _end_package(self, package: str) -> None:
        parents = {test.rsplit("/", depth)[0] for test in self._package for depth in range(1, test.count("/") + 1)}
        for test, attempt in self._package.items():
            if test not in parents:
                self.fail(replace(attempt, target=package))
        self._package = {}

    def _note_dead_package(self, package: str, block: Block, start: int) -> None:
        if len(self._dead_packages) >= MAX_TESTS // 10:
            return
        lines = list(block.lines(max(self._output_start - block.offset, start - REACH_BYTES), start))
        cause = first_cause([line.text for line in lines], self.rules)
        place = self.place(block, lines[cause.raised.lines_down].start if cause else start)
        self._dead_packages.append(Attempt(package, place, cause.raised.error if cause else ""))


def _is_logged(line: Line) -> bool:
    return line.text[:1].isspace() and not line.text.lstrip().startswith("--- ")


def _verbose_output(test: str, block: Block, start: int) -> list[Line]:
    """Return the lines above that belong to a test. Parallel tests take turns, each announcing its own."""
    started = block.text.rfind(f"=== RUN   {test}\n".encode(), max(0, start - MAX_OUTPUT_BYTES), start)
    lines = []
    is_own = False
    for line in islice(block.lines(started, start), MAX_OUTPUT_LINES) if started >= 0 else ():
        if line.text.startswith(SWITCHES):
            is_own = line.text.split()[-1] == test
        elif is_own:
            lines.append(line)
    return lines
