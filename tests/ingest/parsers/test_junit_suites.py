"""Failures outside a test's body, and the forms that particular runners write."""

import pytest

from ingest.records.results import Outcome
from tests.ingest.parsers.samples import FAILURE, case, outcomes, suite

GOOD = case("good", "", 'classname="A"')


def failures(bundle):
    return {error.test: error.message for error in bundle.report.errors if error.outcome is Outcome.FAILED}


@pytest.mark.parametrize(
    ("report", "test"),
    [
        (suite(GOOD, '<error message="boom"/>', name="loader"), "loader"),
        (suite(FAILURE, GOOD, name="loader-20260101100000"), "loader"),
        (f'<testsuites name="all">{FAILURE}<testsuite>{GOOD}</testsuite></testsuites>', "all"),
        (suite(GOOD, case("", FAILURE, 'classname=""'), name="NonTestSuiteFailure"), "NonTestSuiteFailure"),
        (suite(GOOD, case("", FAILURE, 'classname="org.ex.BootTest"'), name="x"), "org.ex.BootTest"),
        (suite(GOOD, case("org.ex.BootTest", FAILURE, 'classname="org.ex.BootTest"'), name="x"), "org.ex.BootTest"),
        (suite(GOOD, case("setUpClass (t.test_a.Boot)", FAILURE, ""), name="x"), "t/test_a.py::Boot::setUpClass"),
        (suite(GOOD, case("TestMain", FAILURE, 'classname=""'), name="example.com/pk"), "example.com/pk::TestMain"),
        (suite(GOOD, case("internal", FAILURE, 'classname="pytest"')), "pytest::internal"),
    ],
    ids=lambda value: "" if "<" in value else value,
)
def test_a_failure_outside_a_test_is_named_after_its_place(read, report, test):
    bundle = read(report)
    assert failures(bundle) == {test: "boom"}
    assert outcomes(bundle) == {"A::good": Outcome.PASSED, test: Outcome.FAILED}
    assert bundle.warnings == []


def test_a_failure_that_nothing_names_is_listed_with_a_warning(read):
    bundle = read(f"<testsuite><testcase>{FAILURE}</testcase></testsuite>")
    assert failures(bundle) == {"(unnamed test)": "boom"}
    assert "no name" in bundle.warnings[0]


def test_a_module_that_pytest_could_not_collect_is_named_as_its_file(read):
    skip = """<skipped message="collection skipped">('/src/t/test_b.py', 2, 'Skipped: no torch')</skipped>"""
    bundle = read(suite(case("t.test_a", '<error message="collection failure"/>', ""), case("t.test_b", skip, "")))
    assert outcomes(bundle) == {"t/test_a.py": Outcome.FAILED, "t/test_b.py": Outcome.SKIPPED}
    assert bundle.report.files[0].skip_reasons == {"t/test_b.py": "no torch"}


@pytest.mark.parametrize(
    ("counters", "cases", "failed", "warning"),
    [
        ('failures="1" errors="1"', GOOD, ["scan"], "counts 2 as failed but lists 0"),
        ('failures="3"', case("bad", FAILURE, ""), ["bad"], "counts 3 as failed but lists 1"),
        ('failures="2"', case("bad", FAILURE * 2, ""), ["bad"], None),
        ('failures="1"', case("once", "<flakyFailure/>", ""), [], None),
        ('failures="1"', f"<testsuite>{case('bad', FAILURE, '')}</testsuite>", ["bad"], None),
    ],
    ids=["none listed", "some listed", "two assertions", "flaky", "nested"],
)
def test_counters_are_checked_against_the_cases(read, counters, cases, failed, warning):
    bundle = read(f'<testsuites {counters}><testsuite name="scan" {counters}>{cases}</testsuite></testsuites>')
    assert list(failures(bundle)) == failed
    assert bundle.warnings == ([f"input {warning}, in the suite scan"] if warning else [])


def test_a_report_cut_off_before_its_failure_still_fails(read):
    assert list(failures(read(f'<testsuite name="scan" failures="1">{GOOD}<testca'))) == ["scan"]


@pytest.mark.parametrize(
    ("status", "children", "outcome"),
    [
        ("run", "", Outcome.PASSED),
        ("disabled", "", Outcome.SKIPPED),
        ("notrun", '<skipped message="SKIP_RETURN_CODE=77"/>', Outcome.SKIPPED),
        ("notrun", '<skipped message="SKIP_REGULAR_EXPRESSION_MATCHED"/>', Outcome.SKIPPED),
        ("notrun", '<skipped message="Unable to find executable"/>', Outcome.FAILED),
        ("notrun", '<skipped message="Fixture dependency failed"/>', Outcome.FAILED),
        ("notrun", '<skipped message="Insufficient resources"/>', Outcome.FAILED),
    ],
)
def test_ctest_is_read_as_it_counts(read, status, children, outcome):
    report = suite(case("scan_test", children, f'classname="scan_test" status="{status}"'), name="(empty)")
    assert outcomes(read(report)) == {"scan_test": outcome}


def test_a_failure_with_no_text_is_explained_by_the_output(read):
    report = suite(case("scan", '<failure message=""/><system-out>no device</system-out>'))
    assert read(report).report.errors[0].details == "no device"


def test_catch2_sections_fold_into_their_test_case(read):
    sections = {
        "Unit_Pin/a": FAILURE,
        "Unit_Pin/b/deep": "",
        "Unit_One/only": "",
        "copy host/device": FAILURE,
        "read/write/one": "",
        "read/write/two": "",
        "Xnack": "",
        "Xnack/on": "<skipped/>",
    }
    cases = "".join(case(name, children, 'classname="unit.global"') for name, children in sections.items())
    bundle = read(f'<testsuite name="unit" hostname="tbd" failures="7">{cases}</testsuite>')
    assert bundle.warnings == []
    assert outcomes(bundle) == {
        "Unit_Pin": Outcome.FAILED,
        "Unit_One": Outcome.PASSED,
        "copy host/device": Outcome.FAILED,
        "read/write": Outcome.PASSED,
        "Xnack": Outcome.SKIPPED,
    }


@pytest.mark.parametrize(
    ("root", "properties"), [("AllTests", ""), ("", '<properties><property name="go.version"/></properties>')]
)
def test_a_compiled_suite_is_no_python_module(read, root, properties):
    cases = case("Sum", "", 'classname="scan_test"') + case("Sort", "", 'classname="Sort"')
    report = f'<testsuites name="{root}"><testsuite>{properties}{cases}</testsuite></testsuites>'
    assert sorted(outcomes(read(report))) == ["Sort::Sort", "scan_test::Sum"]


def test_a_long_id_does_not_change_with_an_address(read):
    names = [f"t[{'x' * 2500}&lt;A at 0x7f000000{end}>]" for end in ("1000", "2000")]
    assert outcomes(read(suite(case(names[0])))) == outcomes(read(suite(case(names[1]))))
