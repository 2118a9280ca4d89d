"""Checks a test runner's own count of failed tests against those that the log names."""

import re
from dataclasses import replace
from typing import NamedTuple

from ingest.parsers.logs.excerpts import failure_at
from ingest.parsers.logs.places import Place
from ingest.parsers.logs.rules import Rule
from ingest.records.failures import Failure, FailureKind

UNLISTED_RULE = "unlisted-tests"
UNLISTED_SIGNATURE = "Failed tests are missing from the list"
PYTEST_COUNT = re.compile(r"(?<!\d)(\d{1,10}+) (?:subtests )?(?:failed|errors?)\b")
UNITTEST_COUNT = re.compile(r"(?:\(|, )(?:failures|errors|unexpected successes)=(\d{1,10})")
PYTEST_PROGRESS = re.compile(
    rb"\n(?:[^ \n]++(?<=\.py) )?([.sxXFER]{1,400}?)"
    rb"(?= ++\[ *+\d++%\]|\n|Fatal Python|Memory access|HW Exception|Timeout \(|\+\+\+|##\[|Killed)"
)


class Shortfall(NamedTuple):
    """Failed tests that are counted on a line, and named nowhere."""

    place: Place
    missing: int

    def failure(self) -> Failure:
        """Return a generic failure that stands for these tests, so that their job is not excused without them."""
        failure = failure_at(self.place, FailureKind.TEST, UNLISTED_SIGNATURE, rule=UNLISTED_RULE, generic=True)
        return with_unlisted(failure, self.missing)


def with_unlisted(failure: Failure, count: int) -> Failure:
    """Return a shortfall's failure with this many tests missing."""
    tests = "1 more failed test than is" if count == 1 else f"{count:,} more failed tests than are"
    return replace(failure, unlisted=count, error=f"The test runner counted {tests} listed here")


def python_total(line: str) -> int:
    """Return the number of failures and errors in pytest's or unittest's last line."""
    pattern = UNITTEST_COUNT if line.startswith("FAILED (") else PYTEST_COUNT
    return sum(map(int, pattern.findall(line)))


def failed_in_progress(text: bytes) -> int:
    """Count the `F` and `E` marks of a pytest run that never got to its report."""
    marks = b"".join(PYTEST_PROGRESS.findall(text))
    return marks.count(b"F") + marks.count(b"E")


def rule_total(rule: Rule, line: str) -> int:
    """Return the number of failed tests on a line that a rule with the role `total` matches."""
    groups = rule.compiled.search(line) or {}
    counts = [value[:10] for name, value in groups.items() if name.startswith("failed")]
    return sum(int(count) for count in counts if count.isdecimal())
