"""Reads Catch2, which prints a test case's name between dashes, above the first failed assertion of each section."""

from itertools import islice

from ingest.limits import KB
from ingest.parsers.logs.attempts import Attempt
from ingest.parsers.logs.messages import catch2_error
from ingest.parsers.logs.places import Block
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.base import Groups, Runner, reads

DASHES = "-" * 20
MAX_HEADER_BYTES = 4 * KB


class Catch2(Runner):
    """Gives each failed test case its first failed assertion."""

    rule = "catch2"

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(rules)
        self._running: dict[int | None, str] = {}
        """The test case of the last header, by the ctest test that printed it."""
        self._listed: set[tuple[int | None, str]] = set()
        self._last_header = 0
        self._run_start = 0
        """How many failures came before this program's."""

    @reads("^" + r"\." * 40 + r"\.*$")
    def read_header(self, groups: Groups, block: Block, start: int) -> None:
        """Read the name above this line of dots. A long one is wrapped, and sections are indented below it."""
        header_start = max(self._last_header - block.offset, start - MAX_HEADER_BYTES, 0)
        self._last_header = block.offset + start
        if block.text.rfind(f"\n{DASHES}".encode(), header_start, start) < 0:
            return  # another runner's progress
        source = block.sources.get(start)
        lines = [line.text for line in block.lines(start - MAX_HEADER_BYTES if source else header_start, start, source)]
        rulers = [index for index, line in enumerate(lines) if line.startswith(DASHES)]
        if len(rulers) >= 2 and len(lines) - rulers[-1] <= 4:
            header = lines[rulers[-2] + 1 : rulers[-1]]
            self._running[source] = " ".join(line for line in header if not line.startswith(" "))
            self._listed.discard((source, self._running[source]))

    @reads(r"^(?:\S+:\d+|\S+\(\d+\)): FAILED:$")
    def read_assertion(self, groups: Groups, block: Block, start: int) -> None:
        """List the running test case, unless an assertion above this one did."""
        source = block.sources.get(start)
        test = self._running.get(source)
        if test and (source, test) in self._listed:
            return
        raised = catch2_error([block.line(start), *(line.text for line in islice(block.lines_below(start), 30))])
        self.fail(Attempt(test, self.place(block, start), raised.error, location=raised.location))
        if test and not self.overflowed:
            self._listed.add((source, test))

    @reads(r"^test cases: +\d+ \|(?: +\d+ passed \|)?(?: +\d+ skipped \|)? +\d+ failed as expected$")
    def read_expected_failures(self, groups: Groups, block: Block, start: int) -> None:
        """Drop this program's failures, since all were of test cases marked `!mayfail` or `!shouldfail`."""
        source = block.sources.get(start)
        others = [attempt for attempt in self.failed[self._run_start :] if attempt.place.source != source]
        self.failed[self._run_start :] = others

    @reads(r"^assertions: +\d+ \| ")
    def read_end(self, groups: Groups, block: Block, start: int) -> None:
        """Take in that a program has finished."""
        self._run_start = len(self.failed)
        self._running.pop(block.sources.get(start), None)
