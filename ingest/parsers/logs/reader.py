"""Walks a log's marked lines in order and splits them into steps."""

import re
from collections.abc import Container
from functools import cache
from typing import NamedTuple

from ingest.limits import KB
from ingest.parsers.logs.attempts import MAX_TESTS
from ingest.parsers.logs.causes import TIMEOUT_KINDS, UNUSUAL_EXCEPTION, step_failures, stopping_rule
from ingest.parsers.logs.environment import EnvironmentReader
from ingest.parsers.logs.markers import Marker
from ingest.parsers.logs.patterns import BufferScanner
from ingest.parsers.logs.places import Block
from ingest.parsers.logs.rules import Role, Rule, RuleSet, builtin_rules
from ingest.parsers.logs.runners.base import RunnerLine, lines_of
from ingest.parsers.logs.runners.bazel import Bazel
from ingest.parsers.logs.runners.cargo import Cargo, Nextest
from ingest.parsers.logs.runners.catch2 import Catch2
from ingest.parsers.logs.runners.ctest import CTest
from ingest.parsers.logs.runners.go import GoTest
from ingest.parsers.logs.runners.gtest import GoogleTest
from ingest.parsers.logs.runners.surefire import Surefire
from ingest.parsers.logs.runners.targets import TargetRunner
from ingest.parsers.logs.steps import Step
from ingest.parsers.logs.tally import CONSISTENT_RULE
from ingest.parsers.logs.totals import rule_total
from ingest.parsers.logs.tracebacks import EXCEPTION_NAME
from ingest.records.failures import Failure, FailureKind

RUNNERS = (GoogleTest, Catch2, CTest, Bazel, GoTest, Cargo, Nextest, Surefire)
MAX_FAILED_STEPS = 12
MAX_COMMANDS = 500
COMMAND_KEY = 40
END_REACH = 64 * KB
MAX_TRACEBACK_BYTES = 32 * KB
FRAMES = re.compile(rb'\n?( ++)File "[^\n]*+\n(?:\1[^\n]*+\n|\n)*+')
"""The lines of a traceback that are indented as far as its first frame."""
TRAVIS_COMMAND = re.compile(rb"\n\$ ")
SURVIVABLE_ROLES = (Role.LIKELY, Role.AFTERMATH, Role.EXIT)

ScanTarget = Marker | RunnerLine | Rule


class FailedStep(NamedTuple):
    """The failures of one step, and how many lines it printed."""

    failures: list[Failure]
    lines: int


@cache
def scan_targets() -> tuple[ScanTarget, ...]:
    """Return everything that the scan looks for, in order of precedence."""
    runner_lines = [line for runner in RUNNERS for line in lines_of(runner)]
    return (*Marker, *runner_lines, *(rule for rule in builtin_rules().rules if rule.is_scanned))


@cache
def scanner() -> BufferScanner:
    """Return the scanner for all of `scan_targets`."""
    return BufferScanner([target.value if isinstance(target, Marker) else target.pattern for target in scan_targets()])


class LogReader:
    """Takes a log's blocks in order, and collects its failed steps, flaky tests and environment."""

    def __init__(self, rules: RuleSet, baseline: Container[int], *, passed: bool = False) -> None:
        self._rules = rules
        self._baseline = baseline
        self._passed = passed
        self._step = Step(rules, 1)
        self._header_end = 0
        """The offset in the log where the runner's echo of the step's script and inputs ends."""
        self._commands: dict[bytes, int] = {}
        """Where Travis echoed each command of the step."""
        self._commands_read_to = 0
        self._is_github = False
        self._ended = False
        self._last_block: Block | None = None
        self.environment = EnvironmentReader()
        self.failed_steps: list[FailedStep] = []
        self.flaky: dict[str | None, Failure] = {}
        self._runner_stopped = False
        self._failed_fast = False
        self._resumes_tests = False
        """The log is of PyTorch's runner, which gives pytest `-x` and starts it again after each failure."""
        self.overflowed = False
        self.has_text = False

    @property
    def stopped_early(self) -> bool:
        """Whether a test runner stopped at a failure, and left its later tests unrun."""
        return self._runner_stopped or (self._failed_fast and not self._resumes_tests)

    def read(self, block: Block) -> None:
        """Take in the next block."""
        known = scan_targets()
        marked = {start: known[index] for start, index in scanner().scan(block.text, block.start, block.end)}
        for rule in reversed(self._rules.operator_causes):
            for start in rule.compiled.line_starts(block.text, block.start, block.end):
                if not isinstance(marked.get(start), Marker):
                    marked[start] = rule
        self._commands_read_to = block.start
        for start in sorted(marked):
            target = marked[start]
            if isinstance(target, Marker):
                self._read_marker(target, block, start)
            elif block.offset + start < self._header_end:
                continue
            elif isinstance(target, Rule):
                self._read_error(target, block, start)
            else:
                self._read_runner_line(target, block, start)
        if not self._is_github:
            self._read_commands(block, block.end)
        self.has_text = self.has_text or not block.text.isspace()
        self._last_block = block

    def close(self) -> None:
        """Take in that the log has ended."""
        block = self._last_block
        if block is None:
            return
        last_line = block.line_start(block.end - 1)
        if not self._ended and not self.failed_steps and not self._step.end:
            self._step.end = block.place(last_line, END_REACH)
        self._next_step(block, last_line)

    def _read_error(self, rule: Rule, block: Block, start: int) -> None:
        step = self._step
        if rule.role is Role.TOTAL:
            if not step.python.in_report and self._rules.match(block.line(start)) is rule:
                step.add_total(block, start, rule_total(rule, block.line(start)))
            return
        if rule.role in SURVIVABLE_ROLES and rule.kind is not FailureKind.TEST:
            step.add_likely(block, start)
        else:
            step.add_certain(block, start, is_test=rule.kind is FailureKind.TEST)
        first = self._rules.match(block.line(start)) if step.python.wants(rule) else None
        if first and first.names_a_cause:
            step.python.read_error(first, block, start)

    def _read_runner_line(self, kind: RunnerLine, block: Block, start: int) -> None:
        """Pass a line to its runner's reader. It can be an error or a total too, as a panic is."""
        step = self._step
        line = block.line(start)
        rule = self._rules.match(line)
        if rule and not rule.builtin:
            return
        groups = kind.compiled.search(line)
        if groups is not None and (not step.python.in_report or issubclass(kind.runner, TargetRunner)):
            if kind.runner not in step.runners:
                step.runners[kind.runner] = kind.runner(self._rules)
            if not step.runners[kind.runner].overflowed:
                kind.method(step.runners[kind.runner], groups, block, start)
        if rule and rule.role in (*SURVIVABLE_ROLES, Role.TOTAL):
            self._read_error(rule, block, start)

    def _read_traceback(self, block: Block, start: int) -> None:
        """Take the line that ends a Python traceback for an error, whether or not a rule knows it."""
        frames = FRAMES.match(block.text, block.line_end(start), start + MAX_TRACEBACK_BYTES)
        if frames is None or block.offset + start < self._header_end:
            return
        error_start = frames.end()
        line = block.line(error_start)
        if self._rules.match(line) or not EXCEPTION_NAME.match(line):
            return
        self._step.add_likely(block, error_start)
        if self._step.python.wants(UNUSUAL_EXCEPTION):
            self._step.python.read_error(UNUSUAL_EXCEPTION, block, error_start)

    def _read_marker(self, marker: Marker, block: Block, start: int) -> None:
        step = self._step
        match marker:
            case Marker.STEP:
                is_group = block.text.startswith(b"##[group]", start)
                if not is_group or _is_header(block, start):
                    self._next_step(block, start)
                    self._read_header(block, start, is_group=is_group)
            case Marker.STEP_ERROR | Marker.JOB_STOPPED:
                self._read_step_error(block, start)
            case Marker.TOLERATED:
                step.end = None
                step.marked_failed = False
            case Marker.COMMAND_PASSED:
                self._next_step(block, start)
            case Marker.COMMAND_FAILED:
                self._read_commands(block, start)
                command = marker.groups(block.line(start)).get("command", "").removeprefix("eval ").encode()
                step.first_line = max(step.first_line, self._commands.get(command[:COMMAND_KEY], -1) + 1)
                self._fail(block, start)
                self._next_step(block, start)
            case Marker.JOB_FAILED:
                if not self.failed_steps and not step.end:
                    self._fail(block, start)
                self._ended = True
            case Marker.JOB_PASSED:
                self._passed = True
                self._ended = True
                self.failed_steps.clear()
            case Marker.JOB_END:
                self._ended = True
            case Marker.TRACEBACK:
                self._read_traceback(block, start)
            case Marker.STOPPED_EARLY:
                self._runner_stopped = True
            case Marker.FAILED_FAST:
                self._failed_fast = True
            case Marker.RECOVERED:
                step.recovered_at = block.number_at(start)
                self.environment.read(Marker.IMAGE, block, start)
            case _ if marker in EnvironmentReader.MARKERS:
                self.environment.read(marker, block, start)
            case _ if block.offset + start >= self._header_end:
                self._resumes_tests |= marker in (Marker.FILE_START, Marker.EXIT, Marker.CONSISTENT)
                step.python.read(marker, block, start)

    def _read_header(self, block: Block, start: int, *, is_group: bool) -> None:
        """Find where the step's own output starts, and whether it runs a script."""
        end = block.text.find(b"\n##[endgroup]", start, start + block.MARGIN_BYTES) if is_group else -1
        end = block.line_end(end + 1) if end >= 0 else start
        self._header_end = block.offset + end
        self._is_github |= is_group
        self._step.is_script = block.text.find(b"\nshell: ", start, end) >= 0
        self._step.first_line = max(self._step.first_line, block.number_at(end))

    def _read_commands(self, block: Block, end: int) -> None:
        """Note the commands above `end`. Scanning for them would cost dear in GitHub's long echoed scripts."""
        begin = self._commands_read_to
        starts = [0] if begin == 0 and block.text.startswith(b"$ ") else []
        starts += (echo.start() + 1 for echo in TRAVIS_COMMAND.finditer(block.text, max(0, begin - 1), end))
        for start in starts[: MAX_COMMANDS - len(self._commands)]:
            command = block.text[start + 2 : start + 2 + COMMAND_KEY].partition(b"\n")[0]
            self._commands[command] = block.number_at(start)
        self._commands_read_to = end

    def _read_step_error(self, block: Block, start: int) -> None:
        self._header_end = 0
        rule = self._rules.match(block.line(start))
        if rule and rule.role is Role.IGNORE:
            return
        if rule and rule.names_a_cause:
            self._read_error(rule, block, start)
        if self._step.is_script and rule and rule.names_a_cause and rule.kind is not FailureKind.RUNNER:
            return
        # What follows a time-out or a cancellation is its consequence.
        if not stopping_rule(self._step.end, self._rules):
            self._fail(block, start)

    def _fail(self, block: Block, start: int) -> None:
        self._step.end = block.place(start, END_REACH)
        self._step.marked_failed = True
        self._step.note_exit(block, start)

    def _next_step(self, block: Block, start: int) -> None:
        """End the step on this line, and start the next."""
        step = self._step
        self._step = Step(self._rules, block.number_at(start) + 1)
        self._commands.clear()
        self._commands_read_to = start
        if step.is_empty:
            return
        step.close(block, start)
        self.overflowed |= step.overflowed
        listed = sum(len(failed.failures) for failed in self.failed_steps)
        has_room = not self._passed and len(self.failed_steps) < MAX_FAILED_STEPS and listed <= MAX_TESTS
        if step.end and has_room:
            failures, flaky = step_failures(step, step.end, self._rules, self._baseline)
            if failures:
                self.failed_steps.append(FailedStep(failures, step.end.number - step.first_line))
        else:
            failed, flaky, _ = step.test_outcomes()
            if has_room and self.failed_steps and self.failed_steps[-1].failures[-1].kind in TIMEOUT_KINDS:
                # A later step prints the output that the stopped one was still holding.
                held = [attempt.failure(self._rules) for attempt in failed if attempt.declared_by == CONSISTENT_RULE]
                self.failed_steps[-1].failures[:0] = held
        for attempt in flaky[: MAX_TESTS - len(self.flaky)]:
            if attempt.test not in self.flaky:
                self.flaky[attempt.test] = attempt.failure(self._rules)


def _is_header(block: Block, start: int) -> bool:
    """Return whether a group is the runner's echo of a step's script or inputs, and not a script's own "Run tests"."""
    script = block.line(start).removeprefix("##[group]Run ")
    following = block.line(block.line_end(start))
    return following.startswith("$ ") or following.strip() in (script.strip(), "with:", "env:", "##[endgroup]")
