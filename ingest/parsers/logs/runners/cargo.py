"""Reads Rust's own test harness, and nextest, which runs each test in a process of its own."""

from dataclasses import replace
from itertools import islice, takewhile

from ingest.parsers.logs.attempts import MAX_TESTS, Attempt
from ingest.parsers.logs.messages import rust_error
from ingest.parsers.logs.outputs import first_cause
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import REACH_BYTES, Block, Line
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.base import Groups, Runner, reads
from ingest.parsers.logs.runners.targets import Target, TargetRunner

NAME = r"(?P<test>\S.*?)(?: \(line \d+\))?(?: - (?:should panic|compile(?: fail)?))?"
"""A doctest's line number moves with every edit above it, so it is no part of the id."""
LISTED = Pattern(rf"^    {NAME}$")
STARTED = Pattern(rf"^test {NAME} \.\.\.(?: (?P<verdict>ok|FAILED|ignored)\b)?")


class Cargo(Runner):
    """Gives each failed test its panic, whether or not its output was captured."""

    rule = "cargo-test"

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(rules)
        self._run: dict[str, Attempt] = {}
        """The failed tests of the program that is running."""
        self._panics: dict[str, Attempt] = {}

    @reads(rf"^test {NAME} \.\.\. FAILED$")
    def read_verdict(self, groups: Groups, block: Block, start: int) -> None:
        """List a test, for now without its error."""
        self._note(groups["test"], Attempt(None, self.place(block, start)))

    @reads(r"^thread '(?P<test>.+?)' (?:\(\d+\) )?(?:panicked at|(?P<overflow>has overflowed its stack))")
    def read_panic(self, groups: Groups, block: Block, start: int) -> None:
        """Remember a panic by its thread, which is named after its test."""
        if groups["test"] not in self._panics and len(self._panics) < MAX_TESTS:
            raised = rust_error([block.line(start), *(line.text for line in islice(block.lines_below(start), 2))])
            error = raised.error if raised else "fatal runtime error: stack overflow"
            place = block.place(start, REACH_BYTES // 2)
            self._panics[groups["test"]] = Attempt(None, place, error, location=raised.location if raised else "")

    @reads(rf"^---- {NAME} stdout ----$")
    def read_output(self, groups: Groups, block: Block, start: int) -> None:
        """Find the error in a failed test's captured output."""
        below = block.lines_below(start)
        lines = list(takewhile(lambda line: not line.text.startswith(("---- ", "failures:")), below))
        texts = [line.text for line in lines]
        cause = first_cause(texts, self.rules)
        raised = rust_error(texts) or (cause.raised if cause else None)
        attempt = Attempt(None, self.place(block, start), first=block.number_at(start))
        if raised:
            attempt.place = self.place(block, lines[raised.lines_down].start)
            attempt.error = raised.error
            attempt.location = raised.location
        self._note(groups["test"], attempt)

    @reads(r"^failures:$")
    def read_list(self, groups: Groups, block: Block, start: int) -> None:
        """List the tests whose verdicts were mixed with uncaptured output."""
        for line in block.lines(start + 1, start + block.MARGIN_BYTES):
            listed = LISTED.search(line.text)
            if listed is None:
                break
            self._note(listed["test"], Attempt(None, self.place(block, line.start)))

    @reads(r"^ *process didn't exit successfully: .*/deps/.*\((?P<error>signal: \d+, .*)\)$")
    def read_death(self, groups: Groups, block: Block, start: int) -> None:
        """Blame the test that was running. Only a run in one thread names it before it ends."""
        lines = list(block.lines(start - REACH_BYTES, start))
        test, output = _unfinished(lines)
        cause = first_cause([line.text for line in output], self.rules) if test else None
        attempt = Attempt(test, self.place(block, start), groups["error"])
        if cause and not cause.is_exit:
            attempt = Attempt(test, self.place(block, output[cause.raised.lines_down].start), cause.raised.error)
        if test or self._run:
            self.fail(attempt)
        self.close(block, start)

    @reads(r"^test result: (?:ok|FAILED)\. \d+ passed")
    def read_end(self, groups: Groups, block: Block, start: int) -> None:
        """End a program."""
        self.close(block, start)

    def close(self, block: Block, start: int) -> None:
        """Record the failed tests of the program that has ended."""
        for test, attempt in self._run.items():
            self.fail(replace(attempt if attempt.error else self._panics.get(test, attempt), test=test))
        self._run = {}
        self._panics = {}

    def _note(self, test: str, attempt: Attempt) -> None:
        known = self._run.get(test)
        if (attempt.error and not known.error) if known else len(self._run) <= MAX_TESTS:
            self._run[test] = attempt


class Nextest(TargetRunner):
    """Follows each test through `--retries`."""

    rule = "cargo-nextest"

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(rules)
        self._by_name: dict[str, Target] = {}
        self._in_summary = False

    @reads(
        # The character before the verdict is spelled out, so that the scan passes over pytest's many XFAIL lines.
        r"^ *(?: TRY \d+| LEAK)?(?:[ -]| SIG)"
        r"(?:FLAKY \d+/\d+ \[|(?P<verdict>FAIL|TIMEOUT|TMT|SEGV|ABRT|BUS|ILL|KILL|PASS) \[)"
        r" *[\d.]+s\] (?:\([ \d/─]+\) )?(?P<binary>\S+) (?P<test>\S+)$"
    )
    def read_verdict(self, groups: Groups, block: Block, start: int) -> None:
        """Record one try of a test. The summary repeats the last."""
        self.end_output(block, start)
        name = f"{groups['binary']}::{groups['test']}"
        verdict = groups.get("verdict", "FLAKY")
        target = self._by_name.get(name) or Target(name)
        if verdict != "PASS" and not (target.runs and (self._in_summary or verdict == "FLAKY")):
            self.start_output(self.add_run(target, block, start, _status(verdict)), block, start)
        if target.runs:
            self._by_name[name] = target
            target.passed_on_retry = verdict in ("PASS", "FLAKY")

    @reads(r"^ +Summary \[ *[\d.]+s\] \d")
    def read_summary(self, groups: Groups, block: Block, start: int) -> None:
        """End the last test's output."""
        self.end_output(block, start)
        self._in_summary = True

    def resolve(self, attempts: list[Attempt]) -> list[Attempt]:
        """List the targets, which are tests themselves, and drop what Rust's harness said inside them."""
        others = [attempt for attempt in attempts if attempt.rule != Cargo.rule] if self.targets else attempts
        super().resolve([])
        return others


def _status(verdict: str) -> str:
    if verdict in ("TIMEOUT", "TMT"):
        return "TIMEOUT"
    return "" if verdict in ("FAIL", "FLAKY") else f"Test aborted with signal SIG{verdict}"


def _unfinished(lines: list[Line]) -> tuple[str | None, list[Line]]:
    for index in range(len(lines) - 1, -1, -1):
        started = STARTED.search(lines[index].text)
        if lines[index].text in ("ok", "FAILED") or (started and "verdict" in started):
            break
        if started:
            return started["test"], lines[index:]
    return None, []
