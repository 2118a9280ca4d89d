"""Test results, with every retry already folded in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

XFAIL = "pytest.xfail"
"""The skip reason of one of pytest's expected failures starts with this."""
GENERATED_CLASS = re.compile(r"[^\[{]*+\{.*?\}(?=::|\.test)")


class Outcome(IntEnum):
    """How a test ended, stored as one byte. When two reports of one job disagree, the greater holds."""

    SKIPPED = 0
    DISABLED = 1
    """Skipped because an issue disables it."""
    PASSED = 2
    FLAKY = 3
    FAILED = 4


def split_test_id(test: str) -> tuple[str, str]:
    """Split an id into the test's file and the rest. A class stands in for a missing file."""
    file, separator, name = test.partition("::")
    return (file, name) if separator else ("", test)


def split_generated_class(text: str) -> tuple[str, str]:
    """Split an id or a report's title after a class with parameters, `Test_{shape=[2, 3]}`, or else at its start."""
    generated = GENERATED_CLASS.match(text) if "{" in text else None
    return (generated[0], text[generated.end() :]) if generated else ("", text)


def split_parameters(test: str) -> tuple[str, str]:
    """Split an id before the `[` of its function's parameters. Those of a generated class can hold a `[` too."""
    generated, rest = split_generated_class(test)
    name, bracket, parameters = rest.partition("[")
    return generated + name, bracket + parameters


def join_test_id(file: str, name: str) -> str:
    return f"{file}::{name}" if file else name


@dataclass(frozen=True)
class FileResults:
    """The tests of one file, as parallel columns sorted by name."""

    file: str
    names: Sequence[str]
    outcomes: bytes
    seconds: Sequence[float]
    """NaN where the report gives no time."""
    skip_reasons: Mapping[str, str] = field(default_factory=dict)
    """By name, for each skipped test whose report says why."""


@dataclass(frozen=True)
class TestError:
    """What a failed or flaky test raised."""

    test: str
    outcome: Outcome
    message: str
    details: str
    failed_tries: int


@dataclass(frozen=True)
class TestReport:
    """All test results of one job."""

    files: Sequence[FileResults]
    errors: Sequence[TestError]
    """One for each failed or flaky test, sorted by test id."""
    damaged: bool = False
    """A file was cut off or malformed, so tests that ran may be missing."""


def count_outcomes(outcomes: bytes) -> dict[str, int]:
    """Count tests by outcome, as the `tests` object of the API and of `hud inspect`."""
    return {
        "passed": outcomes.count(Outcome.PASSED),
        "failed": outcomes.count(Outcome.FAILED),
        "flaky": outcomes.count(Outcome.FLAKY),
        "skipped": outcomes.count(Outcome.SKIPPED) + outcomes.count(Outcome.DISABLED),
    }
