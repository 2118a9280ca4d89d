"""Reads Maven's Surefire and Failsafe, whose versions name a test `method(Class)` or `Class.method`."""

from itertools import takewhile

from ingest.parsers.logs.attempts import Attempt
from ingest.parsers.logs.messages import java_error
from ingest.parsers.logs.node_ids import capped_id
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import REACH_BYTES, Block
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.base import Groups, Runner, reads
from ingest.parsers.logs.tracebacks import Raised, first_statement

LEVEL = r"^(?:\[(?:ERROR|WARNING|INFO)\] )?"
METHOD_FIRST = Pattern(r"^(?:[\w.$]+\.)?(?P<method>[\w$]+(?:\[.*\])?)\((?P<class>(?:[\w$]+\.)+[\w$]+)\)$")
CLASS_FIRST = Pattern(r"^(?P<class>[\w.$]+)\.(?P<method>[\w$]+(?:[(\[{ ].*)?)$")
CRASHED_CLASS = Pattern(rf"{LEVEL}(?P<class>(?:[\w$]+\.)*[A-Z][\w$]*)$")
NEXT_RESULT = ("[ERROR] ", "[INFO] ", "[WARNING] ", "Running ", "Results", "Tests run: ")
MAX_STACK_BYTES = 4 * REACH_BYTES


class Surefire(Runner):
    """Lists failed tests, those that passed on a rerun, and classes whose JVM died."""

    rule = "surefire"

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(rules)
        self._class = ""
        self._in_flakes = False
        self._last_pass = 0

    @reads(rf"{LEVEL}Tests run: \d.*<<< (?:FAILURE|ERROR)!(?: -+ in (?P<class>.+))?$")
    def read_class(self, groups: Groups, block: Block, start: int) -> None:
        """Note the class whose failed tests follow."""
        self._class = groups.get("class", "")

    @reads(rf"{LEVEL}(?P<name>\S.*?) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!")
    def read_verdict(self, groups: Groups, block: Block, start: int) -> None:
        """List a test with the exception below it."""
        below = block.lines(start + 1, start + MAX_STACK_BYTES)
        lines = list(takewhile(lambda line: not line.text.startswith(NEXT_RESULT) and "<<< " not in line.text, below))
        texts = [line.text for line in lines]
        raised = java_error(texts) or Raised(first_statement("\n".join(texts[:3])), 0)
        place = self.place(block, lines[0].start if raised.error else start)
        test = surefire_id(groups["name"], self._class)
        self.fail(Attempt(test, place, raised.error, first=block.number_at(start), location=raised.location))

    @reads(rf"{LEVEL}(?P<title>Flakes|Flaked tests|Failed tests|Tests in error):|^\[ERROR\] (?:Failures|Errors):$")
    def read_heading(self, groups: Groups, block: Block, start: int) -> None:
        """Note which part of the results follows."""
        self._in_flakes = groups.get("title", "").startswith("Flake")

    @reads(rf"{LEVEL} +Run \d+: PASS$")
    def read_pass(self, groups: Groups, block: Block, start: int) -> None:
        """Move the test that is named above its runs to the flaky."""
        first_run = block.text.rfind(b" Run 1: ", max(self._last_pass - block.offset, start - REACH_BYTES, 0), start)
        self._last_pass = block.offset + start
        if self._in_flakes and first_run > 0:
            heading = block.line(block.line_start(max(0, block.line_start(first_run) - 1)))
            test = capped_id(surefire_id(heading.removeprefix("[WARNING] ").strip(), ""))
            self.flaky += [attempt for attempt in self.failed if attempt.test == test]
            self.failed = [attempt for attempt in self.failed if attempt.test != test]

    @reads(r"^\[ERROR\] Crashed tests:$")
    def read_crashes(self, groups: Groups, block: Block, start: int) -> None:
        """List the classes that were running when a forked JVM died."""
        for line in block.lines_below(start):
            crashed = CRASHED_CLASS.search(line.text)
            if crashed is None:
                break
            error = "The forked VM terminated without properly saying goodbye"
            self.fail(Attempt(crashed["class"], self.place(block, line.start), error))


def surefire_id(name: str, running_class: str) -> str:
    """Return `Class::method`, or the class alone when its set-up failed."""
    parts = METHOD_FIRST.search(name) or CLASS_FIRST.search(name)
    is_class = parts and parts["method"][0].isupper() and not parts["class"].rpartition(".")[2][:1].isupper()
    if is_class or name in (running_class, f"{running_class}({running_class})"):
        return name.partition("(")[0]
    if parts:
        return f"{parts['class']}::{parts['method']}"
    return f"{running_class}::{name}" if running_class else name
