from datetime import UTC, datetime, timedelta

from hud.ci.analysis.slow_steps import blame_slow_step, find_slow_step
from ingest.records.ci import Step
from ingest.records.failures import Failure, FailureKind

START = datetime(2026, 1, 1, tzinfo=UTC)
TIMEOUT = Failure("The job ran out of time", FailureKind.TIMEOUT, "timeout", generic=True)
TEST_FAILURE = Failure("KeyError", FailureKind.TEST, "KeyError", test="t.py::test_a")


def steps(**minutes):
    return [
        Step(name, "completed", "success", START, START + timedelta(minutes=took)) for name, took in minutes.items()
    ]


USUAL = [steps(checkout=1, pull=5, test=180)] * 5


def test_the_slow_pull_is_blamed_not_the_test_that_was_running():
    slow = find_slow_step(steps(checkout=1, pull=176, test=123), USUAL)
    blamed, kept = blame_slow_step([TIMEOUT, TEST_FAILURE], slow)
    assert (blamed.kind, blamed.generic, kept) == (FailureKind.SLOW_STEP, False, TEST_FAILURE)
    assert "'pull' took 2 h 56 min, against a median of 5 min in 5 passing jobs" in blamed.text


def test_a_step_that_is_slow_but_short_explains_nothing():
    assert find_slow_step(steps(checkout=9, pull=5, test=286), USUAL) is None


def test_slow_tests_stay_a_generic_timeout():
    slow = find_slow_step(steps(checkout=1, pull=50, test=400), USUAL)
    (failure,) = blame_slow_step([TIMEOUT], slow)
    assert (failure.kind, failure.generic, "'test' took" in failure.text) == (FailureKind.TIMEOUT, True, True)


def test_two_passing_jobs_are_too_few_to_compare_with():
    assert find_slow_step(steps(pull=176, test=123), USUAL[:2]) is None
