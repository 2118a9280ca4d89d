"""A runner's own count of failed tests, against those that are listed."""

import pytest

from ingest.parsers.logs.evidence import merge_evidence
from ingest.records.results import Outcome, TestError
from tests.ingest.logs.samples import OTHER_TEST, SESSION_START, TEST, failed_job, failing_session, read

NAMED = f"FAILED {TEST} - KeyError: 'w'"


def unlisted(explanation):
    return [(failure.unlisted, failure.generic) for failure in explanation.failures if failure.unlisted]


@pytest.mark.parametrize(
    "output",
    [
        f"{NAMED}\n==== 3 failed, 9 passed, 4 xfailed, 1 error in 1s ====",
        "FAIL: test_a (t.T)\nRan 9 tests in 1s\n\n"
        "FAILED (failures=2, errors=1, expected failures=5, unexpected successes=1)",
        "[  FAILED  ] A.B\n\n 4 FAILED TESTS",
        "1/9 Test #1: a ....***Failed 0.1 sec\n55% tests passed, 4 tests failed out of 9",
        "test a ... FAILED\ntest result: FAILED. 5 passed; 4 failed; 0 ignored",
        "T.a  Time elapsed: 1 s  <<< ERROR!\n[ERROR] Tests run: 9, Failures: 2, Errors: 2, Skipped: 0",
        "  ● Tile › splits\nTests:       4 failed, 5 passed, 9 total",  # noqa: RUF001
        f"{SESSION_START}\ntest_a.py ..F.F [ 50%]\ntest_b.py E..Fatal Python error: Aborted",
    ],
    ids=["pytest", "unittest", "gtest", "ctest", "cargo", "Surefire", "Jest", "pytest that died"],
)
def test_tests_that_are_counted_but_not_named_are_a_generic_failure(output):
    explanation = read(failed_job(output))

    assert unlisted(explanation) == [(3, True)]
    assert explanation.failures[-1].error == "The test runner counted 3 more failed tests than are listed here"
    assert not explanation.failures[0].unlisted


def test_subtests_and_teardown_errors_are_no_shortfall():
    output = [f"SUBFAILED(size={size}) {TEST} - KeyError" for size in (1, 2)]

    assert unlisted(read(failed_job(*output, f"ERROR {TEST} - OSError", "==== 2 failed, 1 error in 1s ===="))) == []


@pytest.mark.parametrize(("reported", "expected"), [([TEST], [(2, True)]), (["a", TEST], [(1, True)]), ("ab", [])])
def test_a_report_can_name_the_missing_tests(reported, expected):
    log = read(failed_job(NAMED, "==== 3 failed in 1s ===="))

    merged = merge_evidence(log, [TestError(test, Outcome.FAILED, "KeyError", "", 1) for test in reported])

    assert unlisted(merged) == expected


def test_a_crash_after_the_tests_is_not_dropped_in_favour_of_them():
    log = read(failed_job(failing_session(OTHER_TEST, "KeyError: 'w'"), "Killed"))

    assert [failure.kind for failure in merge_evidence(log, []).failures] == ["test", "crash"]
