"""Recognises a flake that changes its message, or that moves between the tests of one class."""

import re
from collections.abc import Iterable

from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.thresholds import THRESHOLDS
from ingest.records.failures import FailureKind
from ingest.records.results import split_parameters

EXCEPTION_TYPE = re.compile(r"\b\w*(?:Error|Exception|Failure)\b")
ASSERTION = re.compile(r"(?i)assert|ComparisonFailure|\bexpect")
MOVING_KINDS = (FailureKind.TEST, FailureKind.TIMEOUT)
CLASS_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")


def exception_type(signature: str) -> str:
    """Return the name of the first exception in a signature, or an empty string."""
    match = EXCEPTION_TYPE.search(signature)
    return match[0] if match else ""


def can_move(failure: FailureFacts) -> bool:
    """Return whether the same error in another test of the class is likely to have the same cause.

    That is not so for an assertion, which is its test's own, nor for a crash, which any bad kernel gives.
    """
    if not failure.test or failure.generic or failure.kind not in MOVING_KINDS:
        return False
    return bool(exception_type(failure.signature)) and not ASSERTION.search(failure.signature)


def merge_changing_messages(failures: Iterable[FailureFacts]) -> dict[str, str]:
    """Map the digests of one test's errors to a shared one, for each exception whose message keeps changing."""
    named = (failure for failure in failures if failure.test and not failure.generic)
    shared: dict[str, str] = {}
    for name, same_type in group_by(named, lambda failure: exception_type(failure.signature)).items():
        digests = {failure.digest for failure in same_type}
        sources = {failure.job.source for failure in same_type}
        if name and min(len(digests), len(sources)) >= THRESHOLDS.changing_messages:
            shared |= dict.fromkeys(digests, min(digests))
    return shared


def file_of(test: str) -> str:
    """Return the part of an id before its first `::`. That is the whole id for a file's own failure."""
    file, _, _ = test.partition("::")
    return file


def class_of(test: str) -> str:
    """Return the id of a test's class or, if it has none, of its file. A class's own failure has the class's id."""
    without_parameters, _ = split_parameters(test)
    owner, separator, _ = without_parameters.rpartition("::")
    return owner if separator else test


def is_class_failure(test: str) -> bool:
    """Return whether an id may stand for a whole class or file, whose set-up or import failed."""
    return "::" not in test or test.rpartition("::")[2] in CLASS_FIXTURES


class ClassFailures:
    """The failures of all the tests of one class, by job."""

    def __init__(self, failures: Iterable[FailureFacts] = ()) -> None:
        self._failures = group_by(
            (failure for failure in failures if failure.job.is_evidence and not (failure.fault or failure.generic)),
            lambda failure: failure.digest,
        )
        self._tests: dict[str, dict[JobFacts, frozenset[str | None]]] = {}

    def tests_by_job(self, digest: str) -> dict[JobFacts, frozenset[str | None]]:
        """Return the tests that had an error in each job, without the pull requests that may have caused it."""
        if digest not in self._tests:
            independent = (failure for failure in self._failures.get(digest, ()) if not failure.edited)
            by_job = group_by(independent, lambda failure: failure.job)
            self._tests[digest] = {job: frozenset(failure.test for failure in by_job[job]) for job in by_job}
        return self._tests[digest]
