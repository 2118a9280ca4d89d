import pytest

from ingest.parsers.bundles import read_bundle
from ingest.records.results import Outcome
from tests.ingest.parsers.samples import FAILURE, case, outcomes, suite, zipped

CASES = {
    ".": '<testcase classname="test_a" name="test_x"/>',
    "F": '<testcase classname="test_a" name="test_x"><failure message="boom"/></testcase>',
    "T": '<testcase classname="test_a" name="test_x"><error message="failed on teardown with leak"/></testcase>',
    "r": '<testcase classname="test_a" name="test_x"><rerun message="leak"/></testcase>',
    "s": '<testcase classname="test_a" name="test_x"><skipped/></testcase>',
    "o": '<testcase classname="test_a" name="test_y"/>',
}


@pytest.mark.parametrize(
    ("files", "outcome", "failed_tries"),
    [
        ([("..", 1)], Outcome.FLAKY, 1),
        ([(".o.", 2)], Outcome.FLAKY, 1),
        ([("..F", 1)], Outcome.FAILED, 3),
        # Repeated on purpose: the counter holds every case.
        ([("...", 3)], Outcome.PASSED, 0),
        ([(".ss", 1)], Outcome.PASSED, 0),
        ([("F.", 2)], Outcome.FLAKY, 1),
        ([(".F.F", 4)], Outcome.FLAKY, 2),
        # A teardown that fails on every rerun, where the counter holds each call that passed.
        ([("..T", 3)], Outcome.FAILED, 1),
        ([("rrT", 1)], Outcome.FAILED, 3),
        ([("FT", 1)], Outcome.FAILED, 1),
        ([("TFT", 1)], Outcome.FAILED, 2),
        ([(".", 1), (".F", 1)], Outcome.FLAKY, 2),
        ([(".F", 1), (".", 1)], Outcome.FLAKY, 2),
        ([(".F", 1), (".F", 1)], Outcome.FAILED, 4),
        ([(".", 1), (".oo", 2)], Outcome.PASSED, 0),
    ],
)
def test_an_empty_case_that_the_suite_does_not_count_is_a_failed_try(tmp_path, files, outcome, failed_tries):
    for number, (cases, declared) in enumerate(files):
        body = "".join(CASES[letter] for letter in cases)
        (tmp_path / f"{number}.xml").write_text(f'<testsuite name="pytest" tests="{declared}">{body}</testsuite>')
    report = read_bundle(tmp_path)[None].report
    assert report.files[0].outcomes[0] == outcome
    errors = [error for error in report.errors if error.test.endswith("test_x")]
    assert sum(error.failed_tries for error in errors) == failed_tries
    if any("F" in cases for cases, _ in files):
        assert errors[0].message == "boom"


@pytest.mark.parametrize(
    ("failed_in", "passed_in", "outcome"),
    [
        ("python-pytest/test_a/test_a-9f.xml", "python-pytest/test_a/test_a-1a.xml", Outcome.FLAKY),
        ("r/dist-nccl/a/first.xml", "r/dist-nccl/a/second.xml", Outcome.FLAKY),
        ("test_a-9f00000000000001.xml", "test_a-1a00000000000002.xml", Outcome.FLAKY),
        ("TEST-A-20260101100000.xml", "TEST-A-20260101100500.xml", Outcome.FLAKY),
        ("junit.xml", "junit-rerun.xml", Outcome.FLAKY),
        ("scan.xml", "scan_1.xml", Outcome.FLAKY),
        ("attempt-1/junit.xml", "attempt-2/junit.xml", Outcome.FLAKY),
        ("scan/test_attempts/attempt_1.xml", "scan/test.xml", Outcome.FLAKY),
        ("scan/shard_1_of_2_run_1_of_2/test.xml", "scan/shard_1_of_2_run_2_of_2/test.xml", Outcome.FLAKY),
        ("r/dist-nccl/a/1.xml", "r/dist-gloo/a/2.xml", Outcome.FAILED),
        ("gfx90a/python-pytest/a/1.xml", "gfx942/python-pytest/a/2.xml", Outcome.FAILED),
        ("scan_gpu/test.xml", "scan_cpu/test.xml", Outcome.FAILED),
        ("junit-gfx906.xml", "junit-gfx908.xml", Outcome.FAILED),
        ("junit_gpu_0.xml", "junit_gpu_1.xml", Outcome.FAILED),
        ("junit-rocm-6.3.xml", "junit-rocm-6.4.xml", Outcome.FAILED),
    ],
)
def test_a_pass_in_another_file_is_a_retry_only_if_its_path_says_so(read, failed_in, passed_in, outcome):
    bundle = read(zipped({failed_in: suite(case("test_x", FAILURE)), passed_in: suite(case("test_x"))}))
    assert list(outcomes(bundle).values()) == [outcome]
    assert bundle.report.errors[0].outcome is outcome


@pytest.mark.parametrize("other_suite", ["gfx90a", "gfx942"])
def test_a_namesake_in_another_suite_is_not_a_retry(read, other_suite):
    suites = suite(case("test_x", FAILURE), name="gfx90a") + suite(case("test_x"), name=other_suite)
    assert list(outcomes(read(f"<testsuites>{suites}</testsuites>")).values()) == [Outcome.FAILED]


@pytest.mark.parametrize(("other_suite", "outcome"), [("TestB", Outcome.FLAKY), ("TestA", Outcome.FAILED)])
def test_xmlrunners_suites_are_one_run_until_a_class_repeats(read, other_suite, outcome):
    suites = suite(case("test_x", FAILURE), name="TestA-20260101100000")
    suites += suite(case("test_x"), name=f"{other_suite}-20260101100000")
    assert list(outcomes(read(f"<testsuites>{suites}</testsuites>")).values()) == [outcome]


GO = '<testsuite><properties><property name="go.version"/></properties>'
GRADLE = '<testsuite name="A" tests="2" skipped="0" failures="1" errors="0" timestamp="" hostname="" time="1">'
SUREFIRE = '<testsuite name="A" tests="2" skipped="0" failures="1" errors="0" version="3.0" time="1">'
PYTEST = '<testsuite name="pytest">'


@pytest.mark.parametrize(
    ("start", "failed", "passed", "outcome"),
    [
        (GO, "TestSum/a_b", "TestSum/a_b", Outcome.FLAKY),
        (GRADLE, "adds()", "adds()", Outcome.FLAKY),
        (GRADLE, "[1] 4", "[1] 4", Outcome.FAILED),
        (SUREFIRE, "adds", "adds", Outcome.FAILED),
        (PYTEST, "t[&lt;A at 0x7f0000001000>]", "t[&lt;A at 0x7f0000002000>]", Outcome.FAILED),
    ],
    ids=["gotestsum", "gradle", "display names", "surefire's parameters", "addresses"],
)
def test_a_later_pass_in_the_suite_is_a_retry_unless_it_may_be_another_test(read, start, failed, passed, outcome):
    report = f"{start}{case(failed, FAILURE, '')}{case(passed, '', '')}</testsuite>"
    assert list(outcomes(read(report)).values()) == [outcome]


@pytest.mark.parametrize("first", ['<error message="failed on setup with no device"/>', '<error message="KeyError"/>'])
def test_a_teardown_error_does_not_hide_an_earlier_error(read, first):
    teardown = case("test_x", '<error message="failed on teardown with leak"/>')
    [error] = read(suite(case("test_x", first), teardown)).report.errors
    assert error.message in first
