"""Which of a step's Python tests stand as failed, and which passed on a retry."""

from collections.abc import Iterable
from dataclasses import replace

from ingest.parsers.logs.attempts import MAX_TESTS, Attempt

CONSISTENT_RULE = "failed-consistently"
"""The rule of a test that the runner itself declared failed after every retry."""


class Tally:
    """The last failed try of each test, over all the processes of a step."""

    def __init__(self) -> None:
        self._consistent: set[str] = set()
        self.failed: dict[str, Attempt] = {}
        """By test, or by file where no test is named."""
        self.flaky: dict[str, Attempt] = {}
        self.dropped = 0
        """How many failures there was no room for."""

    def fail(self, key: str, attempt: Attempt) -> bool:
        """Record a failed try, and return whether there was room. The last try that has an error is kept."""
        known = self.failed.get(key)
        if known is None and len(self.failed) >= MAX_TESTS:
            self.dropped += 1
            return False
        if known is None or attempt.error or not known.error:
            self.failed[key] = attempt
        return True

    def fail_for_good(self, key: str) -> None:
        """Keep a test failed whatever follows, such as a pass on another backend."""
        if key in self.failed:
            self._consistent.add(key)

    def flake(self, attempt: Attempt) -> None:
        """Record a try that failed before the test passed."""
        known = self.flaky.get(attempt.test or "")
        if attempt.test and (not known.error if known else len(self.flaky) < MAX_TESTS):
            self.flaky[attempt.test] = attempt

    def pass_on_retry(self, keys: Iterable[str]) -> None:
        """Move these tests from the failed to the flaky."""
        for key in keys:
            if key in self.failed and key not in self._consistent:
                self.flake(self.failed.pop(key))

    def failed_attempts(self) -> list[Attempt]:
        """Return the tests that stand as failed."""
        return [
            replace(attempt, declared_by=CONSISTENT_RULE) if key in self._consistent else attempt
            for key, attempt in self.failed.items()
        ]

    def flaky_attempts(self) -> list[Attempt]:
        """Return the tests that passed on a retry, and did not fail again."""
        return [attempt for test, attempt in self.flaky.items() if test not in self.failed]
