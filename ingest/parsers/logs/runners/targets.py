"""What ctest, Bazel and nextest share: they run programs, retry them, and print each one's output."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ingest.limits import KB
from ingest.parsers.logs.attempts import MAX_TESTS, Attempt, reach_for
from ingest.parsers.logs.node_ids import capped_id
from ingest.parsers.logs.outputs import Weight, first_cause, last_complaint
from ingest.parsers.logs.places import Block, Line, Place
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.base import Runner
from ingest.parsers.logs.runners.gtest import unfinished_test
from ingest.parsers.logs.tracebacks import SYMPTOMS, kind_of_test_error
from ingest.records.failures import FailureKind

MAX_OUTPUT_BYTES = 64 * KB


@dataclass
class Run:
    """One failed try of a target."""

    place: Place
    status: str = ""
    """How it ended, when that was not by exiting: a signal, a timeout, a missing program."""
    first_line: int = 0
    last_line: int = 0
    """The range of its output."""
    source: int | None = None
    """Its number, when `ctest -V` mixed its output with that of others."""
    cause: Attempt | None = None
    """What its output blames, with the test that was running when it died."""
    tests: list[Attempt] = field(default_factory=list)
    """The tests that failed inside it."""


@dataclass
class Target:
    """A program that a runner starts, such as a ctest test."""

    name: str
    runs: list[Run] = field(default_factory=list)
    passed_on_retry: bool = False
    has_passed: bool = False
    """Its output was printed, but no line says that it failed."""


class TargetRunner(Runner):
    """Lists the tests that failed inside each failed target, or the target itself where its output names none."""

    retries_everything = True
    """A retry runs the whole target again, so a test that fails only in an earlier try has passed since."""

    def __init__(self, rules: RuleSet) -> None:
        super().__init__(rules)
        self.targets: list[Target] = []
        self._run_count = 0
        self._open: tuple[Run, int, int] | None = None
        """The run whose output is being printed, the offset in the log where that started, and how much to read."""

    def add_run(self, target: Target, block: Block, start: int, status: str = "") -> Run:
        """Record a failed try whose verdict is on this line."""
        run = Run(block.place(start, reach_for(self._run_count)), status)
        self._run_count += 1
        if self._run_count > MAX_TESTS:
            self.overflowed = True
            return run
        if not target.runs:
            self.targets.append(target)
        target.runs.append(run)
        return run

    def start_output(self, run: Run, block: Block, start: int, max_bytes: int = MAX_OUTPUT_BYTES) -> None:
        """Take what follows this line for the run's output."""
        self.end_output(block, start)
        run.first_line = block.number_at(start)
        self._open = (run, block.offset + block.line_end(start), max_bytes)

    def end_output(self, block: Block, start: int) -> None:
        """End the output that is being printed, above this line."""
        if self._open:
            run, offset, max_bytes = self._open
            self._open = None
            run.last_line = block.number_at(start)
            self.read_output(run, block, list(block.lines(max(offset - block.offset, start - max_bytes), start)))

    def close(self, block: Block, start: int) -> None:
        """End the last output."""
        is_own_line = block.line(start).startswith(("##[", 'The command "'))
        self.end_output(block, start if is_own_line else block.line_end(start))

    def read_output(self, run: Run, block: Block, lines: Sequence[Line]) -> None:
        """Find the run's cause in the last of its output."""
        test, index = unfinished_test(lines)
        output = lines[index + 1 :]
        texts = [line.text for line in output]
        cause = first_cause(texts, self.rules)
        is_timeout = kind_of_test_error(run.status, self.rules) is FailureKind.TIMEOUT
        needed = Weight.GPU_FAULT if is_timeout else Weight.AFTERMATH if run.status else Weight.EXIT
        raised = cause.raised if cause and cause.weight >= needed else None
        guess = None if raised or run.status else last_complaint(texts, self.rules)
        raised = raised or guess
        if raised:
            place = block.place(output[raised.lines_down].start, reach_for(self._run_count))
            run.cause = Attempt(test, place, raised.error, location=raised.location, is_guess=guess is not None)
        elif test:
            run.cause = Attempt(test, run.place, run.status)

    def resolve(self, attempts: list[Attempt]) -> list[Attempt]:
        """Fill `failed` and `flaky` from the targets and the tests inside them. Return the attempts outside all."""
        outside = self._assign(attempts)
        for target in self.targets:
            *earlier, last = target.runs
            if target.has_passed and not any(run.tests for run in target.runs):
                continue
            if target.passed_on_retry:
                self.flaky += [attempt for run in target.runs for attempt in self._failures_of(target, run)]
                continue
            if last.tests or not self.retries_everything or not any(run.tests for run in earlier):
                self.failed += self._failures_of(target, last)
            # Only a try that finished and named its failures shows that the other tests passed.
            others_passed = self.retries_everything and last.tests and not last.status
            for run in earlier:
                if run.tests or (run.cause and run.cause.test):
                    (self.flaky if others_passed else self.failed).extend(self._failures_of(target, run))
        return outside

    def is_from_passed_target(self, attempt: Attempt) -> bool:
        """Return whether a target printed this failure and passed all the same, as one that is meant to fail does."""
        return False

    def _assign(self, attempts: list[Attempt]) -> list[Attempt]:
        runs = [run for target in self.targets for run in target.runs if run.last_line]
        by_source: dict[int | None, list[Run]] = {}
        for run in sorted(runs, key=lambda run: run.last_line):
            by_source.setdefault(run.source, []).append(run)
        outside = []
        for attempt in attempts:
            candidates = by_source.get(attempt.place.source) or by_source.get(None, [])
            index = bisect_left(candidates, attempt.place.number, key=lambda run: run.last_line)
            if index < len(candidates) and candidates[index].first_line <= attempt.place.number:
                candidates[index].tests.append(attempt)
            elif not self.is_from_passed_target(attempt):
                outside.append(attempt)
        return outside

    def _failures_of(self, target: Target, run: Run) -> list[Attempt]:
        name = capped_id(target.name)
        tests = [replace(attempt, test=_unwrapped(attempt.test, name), target=name) for attempt in run.tests]
        died_in_test = run.cause is not None and run.cause.test is not None
        is_explained = any((test.kind or kind_of_test_error(test.error, self.rules)) in SYMPTOMS for test in tests)
        if tests and (is_explained or not (run.status or died_in_test)):
            return [test if test.test or len(tests) > 1 else replace(test, test=name) for test in tests]
        cause = run.cause or Attempt(None, run.place, run.status)
        return [*tests, replace(cause, test=cause.test or name, rule=self.rule, target=name)]


def _unwrapped(test: str | None, target: str) -> str | None:
    """Prefer the target's spelling of the same name, since Catch2 wraps a long one and may add a hyphen."""
    return target if test and _letters(test) == _letters(target) else test


def _letters(name: str) -> str:
    return name.replace(" ", "").replace("-", "")
