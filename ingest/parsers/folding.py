"""Merges every try of every test of one job into one result each, whatever order the files are read in."""

import math
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from ingest.limits import MB
from ingest.records.results import FileResults, Outcome, TestError, TestReport, join_test_id

# What has been seen of a test, as bits.
SKIPPED = 1
DISABLED = 2
GREEN = 4
RED = 8
# When a whole suite fails, its tracebacks would otherwise fill the memory.
MAX_ERROR_TEXT = 32 * MB
BRIEF_MESSAGE_LENGTH = 200
BRIEF_RANK = -1
# A name of this length takes the memory of one more test, and a failure or a file that of three.
TEST_BYTES = 200
FAILURE_LOAD = 3
FILE_LOAD = 3
MAX_SECONDS = 1e9
"""A longer duration is no measurement, and would overflow a total."""


def _outcome(seen: int) -> Outcome:
    if seen & RED:
        return Outcome.FLAKY if seen & GREEN else Outcome.FAILED
    if seen & GREEN:
        return Outcome.PASSED
    return Outcome.DISABLED if seen & DISABLED else Outcome.SKIPPED


OUTCOME_OF_BITS = bytes(_outcome(seen) for seen in range(256))


def worst(first: int, second: int) -> int:
    """Choose the bits with the worse outcome, for two tests that only share a name."""
    return max(first, second, key=OUTCOME_OF_BITS.__getitem__)


class Raised(NamedTuple):
    """What one failed try raised. Of several for one test, that of the highest rank explains it best."""

    rank: int
    message: str
    details: str


@dataclass(slots=True)
class FileTries:
    """What is known of some tests of one file, by name."""

    seen: dict[str, int] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    """The longest try."""
    raised: dict[str, tuple[Raised, int]] = field(default_factory=dict)
    """With the number of failed tries."""
    skip_reasons: dict[str, str] = field(default_factory=dict)


class ResultMerger:
    """Collects a job's results and merges them into a `TestReport`.

    A variant is one way of running the tests, such as one suite on one GPU. Within a variant, results with the same
    id are tries of one test. Across variants they are not, and the worst outcome holds.
    """

    def __init__(self) -> None:
        self._files: dict[str, dict[str, FileTries]] = {}
        self._error_text = 0
        self.has_report = False
        self.damaged = False
        self.load = 0
        """The memory in use, counted in passing tests."""
        self.elements = 0
        self.dropped_details = False
        self.warnings: list[str] = []

    def tries_of(self, file: str, variant: str) -> FileTries:
        """Return the results of a file in a variant, which start empty."""
        variants = self._files.setdefault(file, {})
        if variant not in variants:
            variants[variant] = FileTries()
            self.load += FILE_LOAD + (len(file) + len(variant)) // TEST_BYTES
        return variants[variant]

    def add_tries(self, file: str, variant: str, tries: FileTries) -> None:
        """Take over the results of one suite, as further tries of what the variant has already."""
        earlier = self.tries_of(file, variant)
        if earlier.seen:
            self.merge(earlier, tries, retries=True)
        else:
            self._files[file][variant] = tries

    def add_error(self, tries: FileTries, name: str, raised: Raised, failed_tries: int) -> None:
        """Count failed tries of a test, and keep their text unless an earlier one ranks as high."""
        if self._error_text > MAX_ERROR_TEXT:
            raised = Raised(BRIEF_RANK, raised.message[:BRIEF_MESSAGE_LENGTH], "")
            self.dropped_details = True
        if name in tries.raised:
            earlier, earlier_tries = tries.raised[name]
            self._error_text -= _size(earlier)
            failed_tries += earlier_tries
            if earlier.rank >= raised.rank:
                raised = earlier
        else:
            self.load += FAILURE_LOAD
        self._error_text += _size(raised)
        tries.raised[name] = raised, failed_tries

    def merge(self, target: FileTries, source: FileTries, *, retries: bool) -> None:
        """Move `source` into `target`. `retries` says whether a name that both hold is one test that ran again."""
        for name in source.raised.keys() & target.raised.keys():
            first, first_tries = target.raised[name]
            second, second_tries = source.raised[name]
            if retries or _outcome(target.seen[name]) == _outcome(source.seen[name]):
                kept = max(first, second)
            else:
                kept = first if _outcome(target.seen[name]) is Outcome.FAILED else second
            self._error_text -= _size(first) + _size(second) - _size(kept)
            source.raised[name] = kept, first_tries + second_tries
        for name in source.seen.keys() & target.seen.keys():
            if retries:
                source.seen[name] |= target.seen[name]
            else:
                source.seen[name] = worst(target.seen[name], source.seen[name])
            if name in target.seconds:
                source.seconds[name] = max(target.seconds[name], source.seconds.get(name, 0))
            self.load -= 1
        target.seen.update(source.seen)
        target.seconds.update(source.seconds)
        target.raised.update(source.raised)
        target.skip_reasons.update(source.skip_reasons)

    def finish(self) -> TestReport | None:
        """Build the report, or None if none was read. Empties the merger as it goes, to save memory."""
        files = []
        errors: list[TestError] = []
        for file in sorted(self._files):
            tries, *other_variants = self._files.pop(file).values()
            for other in other_variants:
                self.merge(tries, other, retries=False)
            if tries.seen:
                files.append(_file_results(file, tries))
                errors += _errors(file, tries)
        errors.sort(key=lambda error: error.test)
        return TestReport(files, errors, self.damaged) if self.has_report else None


def _size(raised: Raised) -> int:
    return len(raised.message) + len(raised.details)


def _file_results(file: str, tries: FileTries) -> FileResults:
    names = sorted(tries.seen)
    outcomes = bytes(map(tries.seen.__getitem__, names)).translate(OUTCOME_OF_BITS)
    seconds = list(map(tries.seconds.get, names, repeat(math.nan)))
    reasons = {name: reason for name, reason in tries.skip_reasons.items() if not tries.seen[name] & (GREEN | RED)}
    return FileResults(file, names, outcomes, seconds, reasons)


def _errors(file: str, tries: FileTries) -> list[TestError]:
    return [
        TestError(join_test_id(file, name), _outcome(tries.seen[name]), raised.message, raised.details, failed_tries)
        for name, (raised, failed_tries) in tries.raised.items()
    ]
