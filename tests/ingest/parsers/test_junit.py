import json
import math
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.errors import LimitError
from ingest.parsers import folding, junit
from ingest.records.results import Outcome, TestError, join_test_id, split_test_id
from tests.ingest.parsers.samples import FAILURE, case, outcomes, suite, zipped

TEST = "test_a.py::TestA::test_x"
RERUN = '<rerun message="once">first trace</rerun>'


def counted(red, green):
    return f"<skipped message={quoteattr(json.dumps({'num_red': red, 'num_green': green}))}/>"


@pytest.mark.parametrize(
    ("children", "outcome", "failed_tries"),
    [
        ("<system-out>failure</system-out><properties><error/></properties>", Outcome.PASSED, 0),
        (FAILURE, Outcome.FAILED, 1),
        (FAILURE * 2, Outcome.FAILED, 1),
        ("<skipped/><error/>", Outcome.FAILED, 1),
        ("<skipped/>" + FAILURE, Outcome.FAILED, 1),
        (FAILURE + '<skipped message="later"/>', Outcome.FAILED, 1),
        ('<failure message="Skipped too many rows"/>', Outcome.FAILED, 1),
        ('<skipped/><failure message="Skipped: no GPU">trace</failure>', Outcome.SKIPPED, 0),
        ('<failure type="Minitest::Skip" message="no GPU"/>', Outcome.SKIPPED, 0),
        ('<skipped message="TEST_CASE tagged with !mayfail"/>' + FAILURE, Outcome.SKIPPED, 0),
        ('<skipped type="pytest.xfail"/>', Outcome.SKIPPED, 0),
        ('<skipped message="Test is disabled because an issue exists disabling it: url"/>', Outcome.DISABLED, 0),
        (RERUN * 2, Outcome.FLAKY, 2),
        (RERUN * 2 + FAILURE, Outcome.FAILED, 3),
        (FAILURE + RERUN, Outcome.FAILED, 2),
        (RERUN + "<skipped/>", Outcome.FAILED, 1),
        ("<flakyFailure/><flakyError/>", Outcome.FLAKY, 2),
        (FAILURE + "<rerunFailure/><rerunError/>", Outcome.FAILED, 3),
        (counted(4, 46), Outcome.FLAKY, 4),
        (counted(3, 0), Outcome.FAILED, 3),
        (counted(0, 50), Outcome.PASSED, 0),
        ('<skipped message="num_red is not JSON"/>', Outcome.SKIPPED, 0),
    ],
)
def test_a_cases_children_give_its_outcome(read, children, outcome, failed_tries):
    bundle = read(suite(case("test_x", children)))
    assert outcomes(bundle) == {TEST: outcome}
    assert [error.failed_tries for error in bundle.report.errors] == [failed_tries] * bool(failed_tries)


@pytest.mark.parametrize(
    ("attributes", "outcome"),
    [
        ('status="run" result="completed"', Outcome.PASSED),
        ('status="notrun" result="suppressed"', Outcome.SKIPPED),
        ('status="run" result="skipped"', Outcome.SKIPPED),
        ('status="untested"', Outcome.SKIPPED),
        ('status="failed"', Outcome.FAILED),
        ('status="hook_error"', Outcome.FAILED),
    ],
)
def test_a_status_attribute_counts_where_there_is_no_child(read, attributes, outcome):
    assert outcomes(read(suite(case("Adds", "", attributes), name="Math"))) == {"Adds": outcome}


@pytest.mark.parametrize(
    ("runner", "classname", "file", "start"),
    [
        ("pytest", "test.nn.test_a.TestA", "", "nn/test_a.py::TestA"),
        ("pytest", "TestA", "nn/test_a.py", "nn/test_a.py::TestA"),
        ("pytest", "test.nn.test_a.TestA", "test\\nn\\test_a.py", "nn/test_a.py::TestA"),
        ("pytest", "test.nn.test_a", "", "nn/test_a.py"),
        ("pytest", "test_a", "nn.py", "nn/test_a.py"),
        ("pytest", "test_a", ".py", "test_a.py"),
        ("pytest", "test.test_a.Outer.Inner", "", "test_a.py::Outer::Inner"),
        ("pytest", "Inner", "test_a/Outer.py", "test_a.py::Outer::Inner"),
        ("pytest", "tests.test_child.TestA", "tests/base.py", "tests/test_child.py::TestA"),
        ("pytest", "checks.smoke", "", "checks/smoke.py"),
        ("TestA-20260101", "__main__.TestA", "test_a.py", "test_a.py::TestA"),
        ("TestA-20260101", "TestA", ".py", "TestA"),
        ("Suite", "com.acme.test.CartTest", "", "com.acme.test.CartTest"),
        ("Suite", "Math", "src/math_test.cpp", "Math"),
        ("", "t.test_a.TestA_param_0_{x=0.5, f=(1, 2)}", "", "t/test_a.py::TestA_param_0_{x=0.5, f=(1, 2)}"),
        ("pytest", "t.test_a.TestA_{x=0.5}", "t/test_a.py", "t/test_a.py::TestA_{x=0.5}"),
        ("KTest", "__main__.KTest", "", "KTest"),
        ("example.com/m/pk", "example.com/m/pk", "", "example.com/m/pk"),
        ("src/cart.test.ts", "", "", "src/cart.test.ts"),
    ],
)
def test_ids_are_spelled_as_pytest_spells_them(read, runner, classname, file, start):
    report = suite(case("test_x", "", f'classname="{classname}" file="{file}"'), name=runner)
    assert list(outcomes(read(report))) == [f"{start}::test_x"]


def test_a_jest_title_is_not_repeated(read):
    assert list(outcomes(read(suite(case("cart adds", "", 'classname="cart adds"'), name="cart")))) == ["cart adds"]


def test_long_ids_are_cut_and_stay_distinct(read):
    ids = list(outcomes(read(suite(*(case("é" * 1500 + end) for end in "ab")))))
    assert len(ids) == 2
    assert all(1990 < len(test.encode()) <= 2000 and test.startswith("test_a.py::TestA::éé") for test in ids)


def test_a_case_with_no_name_is_left_out_unless_it_failed(read):
    assert outcomes(read(suite('<testcase time="1"/>', case("test_x")))) == {TEST: Outcome.PASSED}


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.permutations([RERUN + FAILURE, "", '<error message="teardown"/>', "<skipped/>"]))
def test_retries_fold_across_files_in_any_order(read, tries):
    bundle = read(zipped({f"{n}.xml": suite(case("test_x", children)) for n, children in enumerate(tries)}))
    assert bundle.report.errors == [TestError(TEST, Outcome.FLAKY, "boom", "trace", 3)]


@pytest.mark.parametrize(
    ("skip", "reason"),
    [
        ('<skipped message="needs two GPUs">test_a.py:3: needs two GPUs</skipped>', "needs two GPUs"),
        ("<skipped>needs two GPUs</skipped>", "needs two GPUs"),
        ('<skipped message="k.cpp:5&#10;needs two GPUs"/>', "needs two GPUs"),
        ('<skipped type="SKIP">SKIPPED\nneeds xnack\nat c.cpp:15</skipped>', "needs xnack"),
        ('<skipped message="Skipped">    a_test.go:5: no gpu</skipped>', "no gpu"),
        ('<skipped/><failure message="Skipped: later"/>', "later"),
        (f'<skipped message="{"x" * 600}"/>', "x" * 500),
        ('<skipped type="pytest.xfail" message="wrong sum"/>', "pytest.xfail: wrong sum"),
        ('<skipped type="XFAIL" message="failure: &lt;traceback at 0x7fdee6d5dc00>"/>', "failure: <traceback>"),
    ],
    ids=["pytest", "text", "gtest", "catch2", "go", "minitest", "long", "xfail", "unittest"],
)
def test_a_skip_keeps_its_reason(read, skip, reason):
    cases = [case("test_x", skip), case("test_y", "<skipped/>"), case("test_z", skip), case("test_z")]
    [file] = read(suite(*cases)).report.files
    assert file.skip_reasons == {"TestA::test_x": reason}


def test_columns_are_sorted_and_keep_the_longest_try(read):
    cases = [
        case(name, "", f'classname="A" {time}') for name, time in [("z", 'time="3"'), ("z", 'time="1"'), ("b", "")]
    ]
    [file] = read(suite(*cases)).report.files
    assert (file.file, file.names, file.seconds[1]) == ("A", ["b", "z"], 3)
    assert math.isnan(file.seconds[0])


def test_a_surefire_retry_gives_its_traceback_without_its_output(read):
    flake = '<flakyError type="Timeout"><stackTrace>slow\nat A</stackTrace><system-out>noise</system-out></flakyError>'
    [error] = read(suite(case("test_x", flake))).report.errors
    assert (error.message, error.details) == ("slow", "slow\nat A")


def test_messages_are_cut_at_the_limit(read):
    report = suite(case("test_x", f'<failure message="{"é" * 50}">{"x" * 50}</failure>'))
    [error] = read(report, message_bytes=11).report.errors
    assert (error.message, error.details) == ("é" * 5, "x" * 11)


def test_a_flood_of_tracebacks_keeps_every_failure(read, monkeypatch):
    monkeypatch.setattr(folding, "MAX_ERROR_TEXT", 5)
    bundle = read(suite(case("a", FAILURE), case("b", FAILURE)))
    assert [(error.message, error.details) for error in bundle.report.errors] == [("boom", "trace"), ("boom", "")]
    assert "tracebacks" in bundle.warnings[0]


def test_a_huge_tag_is_refused_but_long_output_is_not(read, monkeypatch):
    monkeypatch.setattr(junit, "MAX_TAG_BYTES", 1000)
    long = "x" * 600_000
    assert outcomes(read(suite(case("test_x", f"<system-out>{long}<![CDATA[{long}]]></system-out>"))))
    with pytest.raises(LimitError, match="has a tag larger"):
        read(suite(case(long)))


WORDS = st.lists(st.sampled_from(["a", "B", "test_", ".", "::", ":", "/", " ", ".py", "é" * 600]), max_size=5).map(
    "".join
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(WORDS, WORDS, WORDS.filter(bool))
def test_any_id_fits_and_splits_as_it_is_stored(read, classname, file, name):
    report = read(suite(case(name, FAILURE, f'classname="{classname}" file="{file}"'))).report
    [results], [error] = report.files, report.errors
    assert split_test_id(error.test) == (results.file, results.names[0])
    assert join_test_id(results.file, results.names[0]) == error.test
    assert len(error.test.encode()) <= 2000
