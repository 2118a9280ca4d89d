"""Reads ctest, which prints a test's output after its verdict, or with `-V` before it, numbered."""

from ingest.parsers.logs.attempts import MAX_TESTS, Attempt
from ingest.parsers.logs.places import Block
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.base import Groups, reads
from ingest.parsers.logs.runners.targets import MAX_OUTPUT_BYTES, Target, TargetRunner

NOT_FAILED = ("***Skipped", "***Not Run (Disabled)")
SUMMARY_STATUSES = {
    "Failed": "",
    "SEGFAULT": "Exception: SegFault",
    "ILLEGAL": "Exception: Illegal",
    "NUMERICAL": "Exception: Numerical",
}
MISSING_PROGRAM = "Unable to find "


class CTest(TargetRunner):
    """Follows each ctest test through `--repeat` and `--rerun-failed`."""

    rule = "ctest"

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(rules)
        self._current: dict[str, Target] = {}
        """The tests that have failed in this invocation, by number."""
        self._project = ""
        self._earlier: dict[str, Target] = {}
        """Those that the invocation before it left failed, while this one has run no others."""
        self._passed_again: list[Target] = []
        self._started_at: dict[int, tuple[int, int]] = {}
        """The line and offset at which each test last started or ended."""
        self._passed_sources: set[int] = set()

    @reads(r"^Test project (?P<folder>.+)")
    def read_project(self, groups: Groups, block: Block, start: int) -> None:
        """Start an invocation. One that runs only what has just failed, in the same folder, is a retry."""
        self.end_output(block, start)
        self._end_invocation()
        self._earlier = self._current if groups["folder"] == self._project else {}
        self._project = groups["folder"]
        self._current = {}

    @reads(r"^ *  Start +(?P<number>\d{1,9}): ")
    def read_start(self, groups: Groups, block: Block, start: int) -> None:
        """Note where a test's output can start."""
        self.end_output(block, start)
        if len(self._started_at) > MAX_TESTS:
            self._started_at.clear()
        self._started_at[int(groups["number"])] = (block.number_at(start), block.offset + start)

    @reads(
        r"^ *(?:\d+/\d+ )?Test  ? ? ? ?#(?P<number>\d{1,9}): (?P<name>.+?) \.+"
        r"(?:(?P<passed> +Passed)|(?P<status>\*\*\*.*?|[A-Z].*?))(?: +[\d.]+ sec.*)?$"
    )
    def read_verdict(self, groups: Groups, block: Block, start: int) -> None:
        """Record one try of a test."""
        self.end_output(block, start)
        number = groups["number"]
        first_line, offset = self._started_at.get(int(number), (0, 0))
        self._started_at[int(number)] = (block.number_at(start), block.offset + start)
        if number not in self._earlier or self._earlier[number].name != groups["name"]:
            self._earlier = {}
            self._passed_again = []
        if "passed" in groups or groups["status"].startswith(NOT_FAILED):
            self._read_pass(number, is_verbose=bool(block.sources), has_run="passed" in groups)
            return
        target = self._current.setdefault(number, self._earlier.get(number) or Target(groups["name"]))
        target.passed_on_retry = False
        run = self.add_run(target, block, start, _status(groups["status"], block, start))
        numbered = list(block.lines(max(offset - block.offset, start - MAX_OUTPUT_BYTES), start, int(number)))
        if numbered:
            run.source = int(number)
            run.first_line = first_line
            run.last_line = run.place.number
            self.read_output(run, block, numbered)
        else:
            self.start_output(run, block, start)

    @reads(r"^\d+% tests passed|^The following tests (?:FAILED|did not run):")
    def read_totals(self, groups: Groups, block: Block, start: int) -> None:
        """End the last test's output."""
        self.end_output(block, start)

    @reads(
        r"^\s*(?P<number>\d{1,9}) - (?P<name>.+) \((?P<status>Failed|Timeout|SEGFAULT|ILLEGAL|NUMERICAL|INTERRUPT"
        r"|OTHER_FAULT|BAD_COMMAND|Not Run|Bus error|SIG[A-Z]+|(?:Subprocess|Child) \w+|Exit code 0x\w+)(?:\)|$)"
    )
    def read_summary(self, groups: Groups, block: Block, start: int) -> None:
        """List a test from the summary, if its verdict is missing from the log. Its name here is never cut."""
        target = self._current.setdefault(groups["number"], Target(groups["name"]))
        target.name = groups["name"]
        if not target.runs:
            self.add_run(target, block, start, SUMMARY_STATUSES.get(groups["status"], groups["status"]))

    def close(self, block: Block, start: int) -> None:
        """End the last invocation."""
        super().close(block, start)
        self._end_invocation()

    def is_from_passed_target(self, attempt: Attempt) -> bool:
        """Return whether `-V` shows that a test which passed printed this failure."""
        return attempt.place.source in self._passed_sources

    def _read_pass(self, number: str, *, is_verbose: bool, has_run: bool) -> None:
        if is_verbose and len(self._passed_sources) < 10 * MAX_TESTS:
            self._passed_sources.add(int(number))
        if has_run and number in self._current:
            self._current[number].passed_on_retry = True
        elif has_run and number in self._earlier:
            self._passed_again.append(self._earlier[number])

    def _end_invocation(self) -> None:
        for target in self._passed_again:
            target.passed_on_retry = True
        self._passed_again = []


def _status(verdict: str, block: Block, start: int) -> str:
    """Return how a test ended, or nothing if it only exited with an error."""
    if verdict.startswith("***Not Run"):
        line_above = block.line(block.line_start(max(0, start - 1)))
        return line_above if line_above.startswith(MISSING_PROGRAM) else "Not Run"
    if verdict.startswith("***Failed"):
        return ""
    return verdict.removeprefix("***").partition("***")[0].strip()
