import pytest

from ingest.limits import DEFAULT_LIMITS
from ingest.parsers.jenkins_reports import parse_test_reports
from ingest.records.results import Outcome


def case(status, name="test_x", **fields):
    return {"className": "test_a", "name": name, "status": status, **fields}


def suite(*cases, name="pytest", stage="Test"):
    return {"name": name, "enclosingBlockNames": [stage], "cases": list(cases)}


def parse(*suites):
    return parse_test_reports({"suites": list(suites)}, DEFAULT_LIMITS)[""]


OTHER = case("PASSED", "test_y")


@pytest.mark.parametrize(
    ("passed_in", "outcome"),
    [
        (suite(case("PASSED")), Outcome.FLAKY),
        (suite(case("PASSED"), stage="gfx942"), Outcome.FAILED),
        (suite(case("PASSED"), OTHER), Outcome.FAILED),
        (suite(case("PASSED"), name="cpu"), Outcome.FAILED),
    ],
    ids=["alone in a new process", "another stage", "another whole run", "another suite"],
)
def test_a_pass_in_another_suite_is_a_retry_only_as_pytorch_makes_them(passed_in, outcome):
    [error] = parse(passed_in, suite(case("FAILED"), OTHER)).errors
    assert (error.test, error.outcome) == ("test_a.py::test_x", outcome)


def test_a_teardown_error_does_not_hide_the_assertion():
    cases = [case("FAILED", errorDetails=message) for message in ("assert 1 == 2", "failed on teardown with leak")]
    [error] = parse(suite(case("PASSED"), *cases)).errors
    assert (error.outcome, error.message) == (Outcome.FAILED, "assert 1 == 2")


def test_failures_with_no_name_or_no_executable_are_kept():
    nameless = case("FAILED", "", className="org.ex.BootTest")
    missing = case("SKIPPED", "scan", className="scan", skippedMessage="Unable to find executable")
    assert [error.test for error in parse(suite(nameless, missing, name="all")).errors] == ["org.ex.BootTest", "scan"]


def test_a_skip_keeps_its_reason():
    [file] = parse(suite(case("SKIPPED", skippedMessage="needs two GPUs"))).files
    assert file.skip_reasons == {"test_x": "needs two GPUs"}
