import pytest

from ingest.parsers.logs.attempts import MAX_TESTS
from ingest.records.results import split_parameters
from tests.ingest.logs.samples import (
    OTHER_TEST,
    SESSION_START,
    TEST,
    failed_job,
    failing_session,
    job,
    passing_session,
    read,
    step,
    summary,
    traceback,
)

LAST_FAILED = f"{SESSION_START}\nrun-last-failure: rerun previous 2 failures"


def test_every_failure_and_error_of_a_plain_pytest_run_is_listed():
    log = failed_job(f"""{SESSION_START}
tests/test_a.py FE
====== ERRORS ======
____ ERROR at setup of test_join ____
E       fixture 'gpu' not found
====== FAILURES ======
____ test_split[2 - a.b] ____
>       assert split(4) == 2
E       assert 3 == 2
E        +  where 3 = split(4)

tests/test_a.py:9: AssertionError
------ Captured stdout call ------
{traceback("OSError: only printed")}
____ a banner ____
====== short test summary info ======
FAILED tests/test_a.py::test_split[2 - a.b] - assert 3 == 2
ERROR tests/test_a.py::test_join
====== 1 failed, 1 error in 0.10s ======""")

    assert summary(read(log).failures) == [
        ("test", "tests/test_a.py::test_join", "fixture 'gpu' not found"),
        ("test", "tests/test_a.py::test_split[2 - a.b]", "assert <n> == <n>"),
    ]


def test_a_report_without_a_summary_is_named_from_its_source_line():
    log = failed_job(
        SESSION_START,
        "==== FAILURES ====",
        "____ TestA.test_split ____",
        "E   KeyError: 'warp'",
        "tests/test_a.py:9: KeyError",
        "==== 1 failed in 0.1 seconds ====",
    )

    assert summary(read(log).failures) == [("test", "tests/test_a.py::TestA::test_split", "KeyError: 'warp'")]


def test_files_that_fail_to_import_alike_are_one_import_failure():
    error = "E   ModuleNotFoundError: No module named 'warps'"
    log = failed_job(
        SESSION_START,
        "==== ERRORS ====",
        "____ ERROR collecting test_a.py ____",
        error,
        "____ ERROR collecting test_b.py ____",
        error,
        "ERROR test_a.py",
        "ERROR test_b.py",
        "==== 2 errors in 0.1s ====",
    )

    assert summary(read(log).failures) == [("import", None, "ModuleNotFoundError: No module named 'warps'")]


@pytest.mark.parametrize(
    ("error", "kind", "signature"),
    [
        (
            "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.50 GiB",
            "out_of_memory",
            "torch.OutOfMemoryError: HIP out of memory. Tried to allocate <size>",
        ),
        ("ConnectionError: Connection reset by peer", "test", "ConnectionError: Connection reset by peer"),
        (
            f"KeyError: 'warp'\n\nThe above was the cause\n\n{traceback('Exception: Caused by sample 3')}",
            "test",
            "KeyError: 'warp'",
        ),
        (
            f"RuntimeError: Process 1 exited with error code 10 and exception:\n{traceback('TypeError: no warps')}",
            "test",
            "TypeError: no warps",
        ),
        (
            "BackendFailed: backend='tiles' raised:\nTypeError: no warps",
            "test",
            "BackendFailed: backend='tiles' raised: TypeError: no warps",
        ),
        (
            r"KeyError: 'dim\n\nTo execute this test, run the following from the base repo dir:\n    python x.py'",
            "test",
            "KeyError: 'dim",
        ),
    ],
)
def test_the_signature_is_of_the_exception_that_says_most(error, kind, signature):
    assert summary(read(failed_job(failing_session(TEST, error))).failures) == [(kind, TEST, signature)]


@pytest.mark.parametrize("owner", ["tests.test_a.TestA", "tests.test_a.TestA.test_split"])
def test_unittest_ids_are_spelled_as_pytest_does(owner):
    log = failed_job(
        "=" * 70,
        f"FAIL: test_split ({owner})",
        "-" * 70,
        traceback("AssertionError: 3 != 2"),
        "",
        "-" * 70,
        "Ran 4 tests in 0.020s",
        "",
        "FAILED (failures=1)",
    )

    assert summary(read(log).failures) == [("test", "tests/test_a.py::TestA::test_split", "AssertionError: <n> != <n>")]


def test_a_crash_of_plain_pytest_is_listed_after_the_failures_before_it():
    log = job(
        step(
            "pytest -v",
            SESSION_START,
            f"{OTHER_TEST} FAILED [ 50%]",
            f"{TEST} Fatal Python error: Bus error",
            "##[error]Process completed with exit code 135.",
        )
    )

    assert [(failure.kind, failure.test) for failure in read(log).failures] == [("test", OTHER_TEST), ("crash", TEST)]


def test_per_file_verdicts_tell_retried_files_from_failed_ones():
    warp = "test_warps.py::test_bend"
    log = failed_job(
        failing_session(warp, "OSError: busy"),
        passing_session(warp).replace(SESSION_START, LAST_FAILED),
        "[TEST] Python test suite PASSED with retries: ./test_warps.py",
        failing_session(TEST, "KeyError: 'warp'"),
        failing_session(TEST, "KeyError: 'warp'").replace(SESSION_START, LAST_FAILED),
        "[TEST] Python test suite FAILED for some or all tests despite multiple retries: ./test_tiles.py",
        SESSION_START,
        "Fatal Python error: Aborted",
        "[TEST] Python test suite FAILED for some or all tests despite multiple retries: ./test_grids.py",
    )

    explanation = read(log)

    assert summary(explanation.failures) == [
        ("test", TEST, "KeyError: 'warp'"),
        ("crash", None, "test_grids.py: Fatal Python error: Aborted"),
    ]
    assert summary(explanation.flaky) == [("test", warp, "OSError: busy")]


@pytest.mark.parametrize(("totals", "failed"), [("1 failed, 1 passed", [TEST]), ("1 failed", [OTHER_TEST, TEST])])
def test_only_tests_that_the_retry_passed_are_flaky(totals, failed):
    log = failed_job(
        SESSION_START,
        f"FAILED {TEST} - KeyError",
        f"FAILED {OTHER_TEST} - OSError",
        "==== 2 failed in 1s ====",
        LAST_FAILED,
        f"FAILED {TEST} - KeyError",
        f"==== {totals} in 1s ====",
    )

    assert [failure.test for failure in read(log).failures] == failed


def test_a_pass_in_another_environment_is_not_a_retry():
    log = failed_job(failing_session(TEST, "KeyError: 'warp'"), passing_session(TEST))

    assert [failure.test for failure in read(log).failures] == [TEST]


@pytest.mark.slow
def test_the_list_of_tests_is_capped_and_says_so():
    explanation = read(failed_job(*(f"FAILED test_a.py::test_{n} - KeyError" for n in range(MAX_TESTS + 5))))

    assert sum(failure.test is not None for failure in explanation.failures) == MAX_TESTS
    assert explanation.note == "Only the first 10,000 failed tests of a step are listed."


def test_a_message_that_pytest_cut_short_proves_nothing():
    [failure] = read(failed_job(f"FAILED {TEST} - Attrib...")).failures

    assert (failure.test, failure.generic) == (TEST, True)


def test_a_crash_after_the_tests_is_a_failure_of_its_own():
    log = failed_job(failing_session(TEST, "KeyError: 'w'"), "test.sh: line 9: 77 Segmentation fault ./tiles")

    assert [(failure.kind, failure.test) for failure in read(log).failures] == [("test", TEST), ("crash", None)]


@pytest.mark.parametrize(
    ("heading", "test"),
    [
        ("FAIL: test_dot1 (2, 'f32') (__main__.Dot)", "Dot::test_dot1 (2, 'f32')"),
        ("FAIL: test_dot (tests.test_a.Dot.test_dot) (size=2)", "tests/test_a.py::Dot::test_dot"),
        ("FAIL: tests.test_a.test_dot", "tests/test_a.py::test_dot"),
        ("ERROR: setUpModule (tests.test_a)", "tests/test_a.py::setUpModule"),
        ("UNEXPECTED SUCCESS: test_dot (tests.test_a.Dot.test_dot)", "tests/test_a.py::Dot::test_dot"),
    ],
)
def test_each_form_of_unittests_heading_names_one_test(heading, test):
    log = failed_job("=" * 70, heading, "-" * 70, traceback("KeyError: 'w'"), "Ran 1 test in 1s", "FAILED (errors=1)")

    assert [failure.test for failure in read(log).failures] == [test]


def test_an_id_that_spans_lines_is_joined():
    name = "TestPad_{array=array([[0, 1],\n       [2, 3]])}"
    log = failed_job(
        "==== FAILURES ====",
        f"_ {name}.test_pad _",
        "E   KeyError: 'w'",
        f"FAILED test_a.py::{name}::test_pad",
        "==== 1 failed in 1s ====",
    )

    assert summary(read(log).failures) == [
        ("test", "test_a.py::TestPad_{array=array([[0, 1], [2, 3]])}::test_pad", "KeyError: 'w'")
    ]


@pytest.mark.parametrize("has_summary", [True, False])
def test_an_id_with_a_shortened_array_is_whole_though_its_brackets_do_not_match(has_summary):
    name = "TestPut_{value=array([[[0, 1],\n        [2, ...  [6, 7]]])}"
    reports = [
        f"_ {name}.{test} _\ntest_a.py:3: in {test}\nE   KeyError: '{test[-3:]}'" for test in ("test_add", "test_max")
    ]
    lines = [f"FAILED test_a.py::{name}::{test} - KeyError" for test in ("test_add", "test_max") if has_summary]
    log = failed_job("==== FAILURES ====", *reports, *lines, "==== 2 failed in 1s ====")

    joined = "test_a.py::TestPut_{value=array([[[0, 1], [2, ...  [6, 7]]])}"
    assert summary(read(log).failures) == [
        ("test", f"{joined}::test_add", "KeyError: 'add'"),
        ("test", f"{joined}::test_max", "KeyError: 'max'"),
    ]


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("a.py::Test_{axes=[0, 1]}::test_sum", ""),
        ("a.py::Test_{axes=[0, 1]}::test_sum", "[a::b]"),
        ("a.py::test_sum", "[{x}::y]"),
    ],
)
def test_a_functions_parameters_are_told_from_those_of_its_class(name, parameters):
    assert split_parameters(name + parameters) == (name, parameters)


@pytest.mark.parametrize(
    "report",
    [
        "\ttest_race failed on attempt 1! Retrying!\n\t"
        + traceback("OSError: busy").replace("\n", "\n\t")
        + "\n\ttest_race passed on attempt 2!",
        "test_race failed (1 runs remaining out of 2).\n\t<class 'OSError'>\n\tbusy\n"
        "\t[<TracebackEntry /src/test_a.py:3>]\ntest_race passed 1 out of the required 1 times. Success!",
    ],
    ids=["pytest-retry", "flaky"],
)
def test_a_retry_plugins_report_names_the_flaky_test_and_its_error(report):
    log = job(step("pytest", SESSION_START, "rootdir: /src", "test_a.py R.", report, "==== 1 passed in 1s ===="))

    assert summary(read(log).flaky) == [("test", "test_a.py::test_race", "OSError: busy")]
