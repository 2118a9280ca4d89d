"""Reads one run's jobs as a pass, a failure, or a result that is discounted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from ingest.records.failures import FailureKind


class Outcome(StrEnum):
    """What a run says about its commit."""

    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    DISCOUNTED = "discounted"


class Error(NamedTuple):
    """One failure of a job. A `generic` one names no cause."""

    test: str | None
    digest: str
    generic: bool = False
    kind: str = ""


@dataclass(frozen=True)
class JobResult:
    """What one finished job of a run showed."""

    id: int
    in_lane: bool
    passed: bool = False
    failed: bool = False
    host: str = ""
    host_is_suspect: bool = False
    errors: Sequence[Error] = ()
    passed_test: bool = False
    """Its report has a pass of one of the regression's tests."""
    is_pass_enough: bool = False
    """No report is expected of it, so its own success counts as the tests'."""


class Reading(NamedTuple):
    """A run's outcome, the job that shows it, and why it is discounted if it is."""

    outcome: Outcome
    job: JobResult | None = None
    note: str = ""
    may_be_commit: bool = False


def is_regression(error: Error, expected: Collection[Error]) -> bool:
    """Return whether an error is one of the regression's. For a test, one that names no cause may be any."""
    return any(
        error.test == other.test
        and (error.digest == other.digest or bool(error.test and (error.generic or other.generic)))
        for other in expected
    )


def read_run(jobs: Sequence[JobResult], expected: Collection[Error]) -> Reading:
    """Return what a finished run says about the regression, whose errors are `expected`."""
    lane = [job for job in jobs if job.in_lane]
    tests = {error.test for error in expected} - {None}
    for job in lane:
        if any(is_regression(error, expected) for error in job.errors):
            return _unless_suspect(Outcome.FAILED, [job])
    for job in lane:
        if any(error.test in tests for error in job.errors):
            return Reading(Outcome.DISCOUNTED, job, "The test failed with another error", not job.host_is_suspect)
    for job in lane:
        if job.passed_test:
            return _unless_suspect(Outcome.PASSED, [job])
    if lane and all(job.passed and job.is_pass_enough for job in lane):
        return _unless_suspect(Outcome.PASSED, lane)
    return _without_result(lane, jobs)


def _unless_suspect(outcome: Outcome, jobs: Sequence[JobResult]) -> Reading:
    for job in jobs:
        if job.host_is_suspect:
            return Reading(Outcome.DISCOUNTED, job, f"The test {outcome} on a suspect host")
    return Reading(outcome, jobs[0])


def _without_result(lane: Sequence[JobResult], jobs: Sequence[JobResult]) -> Reading:
    """Return why a run has no result for the regression."""
    for job in lane or jobs:
        if any(error.kind == FailureKind.RUNNER for error in job.errors):
            return Reading(Outcome.DISCOUNTED, job, "The runner was lost")
    for job in lane or jobs:
        if job.failed and job.host_is_suspect:
            return Reading(Outcome.DISCOUNTED, job, "The job failed on a suspect host")
        if job.failed:
            note = "The job failed without a result for the test" if lane else "The build failed"
            return Reading(Outcome.DISCOUNTED, job, note, may_be_commit=True)
    for job in lane or jobs:
        if not job.passed:
            return Reading(Outcome.DISCOUNTED, job, "The job was cancelled")
    return Reading(Outcome.DISCOUNTED, next(iter(lane), None), "The test did not run", may_be_commit=True)
