"""Runners that stop at a failure say nothing about their later tests."""

import pytest

from tests.ingest.logs.samples import TEST, consistently, failed_job, failing_session, printed_file, read

SESSION = failing_session(TEST, "ValueError: no tiles")
PYTEST_STOPS = "!!!!!!!!!!! stopping after 1 failures !!!!!!!!!!!"


@pytest.mark.parametrize(
    ("line", "stopped"),
    [
        (PYTEST_STOPS, True),
        ("!!!!!!! xdist.dsession.Interrupted: stopping after 3 failures !!!!!!!", True),
        ("warning: 12/40 tests were not run due to test failure (run with --no-fail-fast to run all tests)", True),
        ("Testing stopped early after 2 maximum allowed failures.", True),
        ("The loop is stopping after 3 failures", False),
    ],
)
def test_a_runner_that_stops_at_a_failure_is_recognised(line, stopped):
    assert read(failed_job(SESSION, line)).stopped_early == stopped


def test_pytorchs_runner_goes_on_after_pytest_has_stopped():
    log = failed_job(printed_file("test_tiles", consistently(TEST, f"{SESSION}\n{PYTEST_STOPS}")))
    assert not read(log).stopped_early
