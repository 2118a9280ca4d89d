"""What is remembered of one step of a job while the log streams past."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from ingest.parsers.logs.attempts import MAX_TESTS, Attempt, reach_for
from ingest.parsers.logs.places import Block, Place
from ingest.parsers.logs.retries import RetryTracker
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.base import Runner
from ingest.parsers.logs.runners.gtest import GoogleTest
from ingest.parsers.logs.runners.targets import TargetRunner
from ingest.parsers.logs.totals import Shortfall

MAX_DIAGNOSTIC_LINES = 1000
MAX_LIKELY = 100
DIGITS = b"0123456789abcdef"


class TestOutcomes(NamedTuple):
    """What became of the tests of a step."""

    failed: list[Attempt]
    flaky: list[Attempt]
    result_count: int
    """How many failures were named, counting repeats, to check a runner's total against."""


class Step:
    """One step's errors and test runners."""

    def __init__(self, rules: RuleSet, first_line: int) -> None:
        self.rules = rules
        self.first_line = first_line
        """Where its output starts."""
        self.runners: dict[type[Runner], Runner] = {}
        self.certain: list[Place] = []
        """The first lines that are failures wherever they occur."""
        self._test_line_count = 0
        self._likely: dict[bytes, tuple[Place, Place]] = {}
        """The first and last occurrence of each of the last errors, so that repeats do not push a cause out."""
        self.largest_total: Shortfall | None = None
        self.end: Place | None = None
        """The line that says it failed or, failing that, the log's last line."""
        self.marked_failed = False
        self.is_script = False
        """A script that fails ends with its exit code, so its other error annotations do not fail it."""
        self.recovered_at = 0
        """The last line that says a download went through."""

    @cached_property
    def python(self) -> RetryTracker:
        """The step's Python tests. Most steps have none, and never make it."""
        return RetryTracker(self.rules)

    @property
    def is_empty(self) -> bool:
        """Whether it ran no tests and did not fail, so that there is nothing to say of it."""
        return not (self.end or self.runners or "python" in vars(self))

    @property
    def likely(self) -> list[Place]:
        """The lines of errors that steps often survive, in order."""
        return sorted({place for pair in self._likely.values() for place in pair}, key=lambda place: place.number)

    @property
    def overflowed(self) -> bool:
        """Whether more tests failed than can be listed."""
        runners_overflowed = any(runner.overflowed for runner in self.runners.values())
        return self.python.overflowed or self.python.tally.dropped > 0 or runners_overflowed

    def add_certain(self, block: Block, start: int, *, is_test: bool) -> None:
        """Keep a line that is a failure wherever it occurs."""
        diagnostic_count = len(self.certain) - self._test_line_count
        if self._test_line_count < MAX_TESTS if is_test else diagnostic_count < MAX_DIAGNOSTIC_LINES:
            self.certain.append(block.place(start, reach_for(len(self.certain))))
            self._test_line_count += is_test

    def add_likely(self, block: Block, start: int) -> None:
        """Keep the line of an error that the step may survive."""
        place = block.place(start)
        shape = block.text[start : min(start + 200, block.line_end(start))].translate(None, DIGITS)
        first, _ = self._likely.pop(shape, (place, place))
        self._likely[shape] = (first, place)
        if len(self._likely) > MAX_LIKELY:
            del self._likely[next(iter(self._likely))]

    def add_total(self, block: Block, start: int, total: int) -> None:
        """Keep the largest count of failed tests. Their sum would count retries and subtotals twice."""
        if total > (self.largest_total.missing if self.largest_total else 0):
            self.largest_total = Shortfall(block.place(start), total)

    def note_exit(self, block: Block, start: int) -> None:
        """Take in the line that says the step failed."""
        self.python.read_step_exit(block, start)
        gtest = self.runners.get(GoogleTest)
        if isinstance(gtest, GoogleTest):
            gtest.close(block, start)

    def close(self, block: Block, start: int) -> None:
        """End the step on this line."""
        self.python.close(block, start)
        for runner in self.runners.values():
            runner.close(block, start)

    def test_outcomes(self, listed_by_rules: Sequence[Attempt] = ()) -> TestOutcomes:
        """Return the tests that failed and those that passed on a retry, each once. Call once, after `close`."""
        python = self.python.tally.failed_attempts()
        flaky = self.python.tally.flaky_attempts()
        target_runners = [runner for runner in self.runners.values() if isinstance(runner, TargetRunner)]
        has_targets = any(runner.targets for runner in target_runners)
        others = list(listed_by_rules)
        for runner in self.runners.values():
            others += runner.failed
            flaky += runner.flaky
            if isinstance(runner, GoogleTest) and not has_targets:
                others += runner.deaths
        # absltest names a test in GoogleTest's way, then again in unittest's.
        python_names = {(attempt.test or "").rpartition(".py::")[2] for attempt in python}
        failed = python + [attempt for attempt in others if attempt.test not in python_names]
        result_count = len(failed) + len(flaky) + sum(len(runner.targets) for runner in target_runners)
        for runner in target_runners:
            failed = runner.resolve(failed) + runner.failed
            flaky += runner.flaky
        failed = _once_each(attempt for attempt in failed if attempt.place.number >= self.first_line)
        failed_tests = {attempt.test for attempt in failed}
        flaky = _once_each(attempt for attempt in flaky if attempt.test and attempt.test not in failed_tests)
        return TestOutcomes(failed, flaky, result_count)


def _once_each(attempts: Iterable[Attempt]) -> list[Attempt]:
    """Keep the first mention of each test that has an error, in the order of the log."""
    chosen: dict[str | int, Attempt] = {}
    for attempt in sorted(attempts, key=lambda attempt: (not attempt.error, attempt.place.number)):
        chosen.setdefault(attempt.test or id(attempt), attempt)
    return sorted(chosen.values(), key=lambda attempt: attempt.place.number)
