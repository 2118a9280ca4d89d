"""Runners that have a reader of their own. The outputs are shortened from what the real tools print."""

import pytest

from ingest.parsers.logs.evidence import merge_evidence
from ingest.records.results import Outcome, TestError
from tests.ingest.logs.samples import HANG, TEST, failed_job, failing_session, read, summary

RUNNING = "[==========] Running 2 tests from 1 test suite."
RAN = "[==========] 2 tests from 1 test suite ran. (3 ms total)"
RULER = "-" * 79
BAZEL_END = "=" * 80


def gtest(name, *message, line=12):
    check = [f"tiles.cc:{line}: Failure", *message]
    return "\n".join([f"[ RUN      ] {name}", *check, f"[  FAILED  ] {name} (2 ms)"])


def catch2(name, *message, line=12):
    return "\n".join([RULER, name, RULER, "tiles.cc:9", "." * 79, "", f"tiles.cc:{line}: FAILED:", *message, ""])


def ctest(number, name, status, *output, counter="1/9"):
    return "\n".join([f"    Start {number}: {name}", f"{counter} Test #{number}: {name} ....{status} 0.1 sec", *output])


def failed_and_flaky(*output):
    explanation = read(failed_job(*output))
    return [failure.test for failure in explanation.failures], [failure.test for failure in explanation.flaky]


def failures(*output):
    return summary(read(failed_job(*output)).failures)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (gtest("A.B", "Failed", "no workspace"), gtest("A.B", "Failed", "wrong sum")),
        (gtest("A.B", "Failed"), gtest("A.B", "Failed", line=40)),
        (
            gtest("A.B", "Expected equality of these values:", "  hipSuccess", "  copy()"),
            gtest("A.B", "Expected equality of these values:", "  hipSuccess", "  launch()"),
        ),
        (
            catch2("Pin", "  REQUIRE( false )", "with message:", "  invalid argument"),
            catch2("Pin", "  REQUIRE( false )", "with message:", "  peer access is off"),
        ),
        (catch2("Pin", "  REQUIRE( false )"), catch2("Pin", "  REQUIRE( false )", line=40)),
        (ctest(1, "split", "***Failed"), ctest(1, "join", "***Failed")),
        (ctest(1, "split", "Exit code 0xc0000409"), ctest(1, "split", "Exit code 0xc0000135")),
        (
            "a(ex.T)  Time elapsed: 1 s  <<< FAILURE!\njava.lang.AssertionError\n\tat ex.T.a(T.java:3)",
            "b(ex.T)  Time elapsed: 1 s  <<< FAILURE!\njava.lang.AssertionError\n\tat ex.T.b(T.java:9)",
        ),
    ],
)
def test_different_faults_with_a_bare_message_have_different_signatures(one, other):
    [(_, _, first)], [(_, _, second)] = failures(one), failures(other)

    assert first != second


@pytest.mark.parametrize(
    ("logged", "message", "details"),
    [
        (gtest("A.B", "Failed", "no workspace"), "", "tiles.cc:12\nFailed\nno workspace"),
        (gtest("A.B", "Failed"), "", "tiles.cc:12\nFailed"),
        (
            catch2("Pin", "  CHECK( a == 2 )", "with expansion:", "  1 == 2", "with message:", "  odd"),
            "a == 2",
            "FAILED:\n  CHECK( a == 2 )\nwith expansion:\n  1 == 2\nodd\nat tiles.cc:12",
        ),
        (
            "T.a  Time elapsed: 1 s  <<< ERROR!\njava.io.IOException: gone\n\tat T.a(T.java:3)",
            "gone",
            "java.io.IOException: gone\n\tat T.a(T.java:3)",
        ),
    ],
)
def test_a_log_and_a_report_give_one_signature(logged, message, details):
    [reported] = merge_evidence(read(""), [TestError("x", Outcome.FAILED, message, details, 1)]).failures

    assert failures(logged)[0][2] == reported.signature


def test_gtest_ids_have_no_parameter_or_time():
    output = [
        gtest("Quick/P.Run/1", "Failed", "odd").replace("1 (2 ms)", "1, where GetParam() = 8 (2 ms)"),
        "[  FAILED  ] Quick/P.Run/1, where GetParam() = 8",
    ]

    assert failures(*output) == [("test", "Quick/P::Run/1", "odd")]


def test_gtest_checks_outside_any_test_are_listed():
    output = [
        "env.cc:3: Failure",
        "Failed",
        "no device",
        gtest("A.B", "Failed", "odd"),
        "env.cc:9: Failure",
        "leak",
        RAN,
    ]

    assert failures(RUNNING, *output) == [("test", None, "no device"), ("test", "A::B", "odd"), ("test", None, "leak")]


def test_a_gtest_program_that_dies_is_blamed_on_its_test_although_another_runs_after_it():
    log = read(failed_job(RUNNING, "[ RUN      ] A.B", HANG, RUNNING, gtest("C.D", "Failed", "odd"), RAN))

    assert [(failure.kind, failure.test) for failure in log.failures] == [("gpu_fault", "A::B"), ("test", "C::D")]


def test_a_gtest_that_exits_is_named_but_generic():
    [failure] = read(failed_job(RUNNING, "[ RUN      ] A.B")).failures

    assert (failure.test, failure.generic) == ("A::B", True)


def test_catch2_lists_a_test_case_once_whatever_its_sections():
    sections = [catch2(f"Copy a tile\n  {name}", "  CHECK( same )") for name in ("host", "device")]

    assert failures(*sections, "test cases: 2 | 1 passed | 1 failed") == [("test", "Copy a tile", "CHECK( same )")]


def test_catch2_failures_that_were_all_expected_are_not_listed():
    output = [catch2("May", "  CHECK( same )"), "test cases: 2 | 1 passed | 1 failed as expected", "KeyError: 'w'"]

    assert failures(*output) == [("other", None, "KeyError: 'w'")]


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        (ctest(1, "split - half (big)", "***Failed", "KeyError: 'w'"), ("test", "split - half (big)", "KeyError: 'w'")),
        (ctest(1, "split", "Subprocess aborted***Exception:"), ("crash", "split", "Subprocess aborted")),
        (
            "1/1 Test #1: split ....Exit code 0xc0000409\n***Exception: 0.1 sec",
            ("crash", "split", "Exit code 0xc0000409"),
        ),
        (ctest(1, "split", "***Timeout", "[ RUN      ] A.B"), ("timeout", "A::B", "Timeout")),
        (
            "Unable to find executable: split.exe\n1/1 Test #1: split ....***Not Run 0.0 sec",
            ("test", "split", "Unable to find executable: split.exe"),
        ),
        ("The following tests FAILED:\n\t  7 - split it (SEGFAULT)", ("crash", "split it", "Exception: SegFault")),
        (ctest(1, "py", "***Failed", failing_session(TEST, "KeyError: 'w'")), ("test", TEST, "KeyError: 'w'")),
    ],
)
def test_ctest_lists_each_way_of_failing(verdict, expected):
    others = [ctest(2, "off", "***Not Run (Disabled)"), ctest(3, "skipped", "***Skipped"), ctest(4, "ok", "   Passed")]

    assert failures(*others, verdict) == [expected]


def test_ctest_keeps_its_own_failures_beside_those_of_pytest():
    output = [ctest(1, "native", "***Failed"), ctest(2, "py", "***Failed", failing_session(TEST, "KeyError: 'w'"))]

    assert failed_and_flaky(*output) == (["native", TEST], [])


def test_verbose_ctest_untangles_tests_that_run_side_by_side():
    first, second = gtest("A.B", "Failed", "odd").split("\n"), gtest("C.D", "Failed", "meant to").split("\n")
    mixed = [line for pair in zip(first, second, strict=True) for line in (f"1: {pair[0]}", f"2: {pair[1]}")]
    verdicts = ["1/2 Test #2: will_fail ....   Passed 0.1 sec", "2/2 Test #1: split ....***Failed 0.1 sec"]

    assert failures("    Start 1: split", "    Start 2: will_fail", *mixed, *verdicts) == [("test", "A::B", "odd")]


def test_ctest_repeats_tell_flaky_tests_from_failed_ones():
    both = f"{gtest('A.Race', 'lost')}\n{gtest('A.Bad', 'odd')}"
    output = [
        ctest(1, "suite", "***Failed", both),
        ctest(1, "suite", "***Failed", gtest("A.Bad", "odd"), counter="   "),
        ctest(2, "bare", "***Timeout"),
        ctest(2, "bare", "   Passed", counter="   "),
    ]

    assert failed_and_flaky(*output) == (["A::Bad"], ["A::Race", "bare"])


@pytest.mark.parametrize(
    ("folder", "also_ran", "is_retry"), [("/b", [], True), ("/other", [], False), ("/b", [2], False)]
)
def test_a_second_ctest_run_is_a_retry_only_if_it_runs_just_what_failed(folder, also_ran, is_retry):
    first = [
        "Test project /b",
        ctest(1, "race", "***Failed"),
        ctest(2, "ok", "   Passed"),
        ctest(3, "bad", "***Failed"),
    ]
    second = [ctest(1, "race", "   Passed"), *(ctest(number, "ok", "   Passed") for number in also_ran)]

    outcome = failed_and_flaky(*first, f"Test project {folder}", *second, ctest(3, "bad", "***Failed"))

    assert outcome == ((["bad"], ["race"]) if is_retry else (["race", "bad"], []))


def test_a_ctest_report_does_not_list_the_program_beside_its_tests():
    log = read(failed_job(ctest(1, "suite", "***Failed", gtest("A.B", "odd"))))

    merged = merge_evidence(log, [TestError("suite", Outcome.FAILED, "", "", 1)])

    assert summary(merged.failures) == [("test", "A::B", "odd")]


def test_bazel_lists_failed_targets_and_their_tests_and_knows_flaky_attempts():
    def output(label, text):
        return f"==================== Test output for {label}:\n{text}\n{BAZEL_END}"

    log = [
        "FAIL: //a:race (see /out/test_attempts/attempt_1.log)",
        output("//a:race", gtest("A.Race", "lost")),
        "FAIL: //a:bad (shard 2 of 4) (Exit 1) (see /out/test.log)",
        output("//a:bad (shard 2 of 4)", gtest("A.Bad", "odd")),
        output("//a:ok", "KeyError: 'expected'"),
        "//a:ok                 PASSED in 0.1s",
        "//a:race               FLAKY, failed in 1 out of 2 in 0.2s",
        "//a:quiet              FLAKY, failed in 2 out of 3 in 0.2s",
        "//a:bad   (3/4 cached) FAILED in 1 out of 4 in 0.3s",
        "@deps//b:slow          TIMEOUT in 300.0s",
    ]

    assert failed_and_flaky(*log) == (["A::Bad", "@deps//b:slow"], ["A::Race", "//a:quiet"])


GO_OUTPUT = """=== RUN   TestSplit
=== RUN   TestSplit/odd
=== RUN   TestJoin
    a_test.go:7: the tiles overlap
=== NAME  TestSplit/odd
    a_test.go:3: got 3 tiles
--- FAIL: TestSplit (0.00s)
    --- FAIL: TestSplit/odd (0.00s)
--- FAIL: TestJoin (0.00s)
--- FAIL: TestMap (0.00s)
panic: assignment to entry in nil map [recovered]
FAIL\texample/a\t0.01s
panic: test timed out after 1s
\trunning tests:
\t\tTestHang (1s)

FAIL\texample/b\t1.01s
c/c_test.go:3:27: undefined: warp
FAIL\texample/c [build failed]"""


def test_go_gives_each_test_its_own_error_and_keeps_a_package_that_did_not_build():
    assert failures(GO_OUTPUT) == [
        ("test", "TestJoin", "a_test.go:<n>: the tiles overlap"),
        ("test", "TestSplit/odd", "a_test.go:<n>: got <n> tiles"),
        ("crash", "TestMap", "panic: assignment to entry in nil map"),
        ("timeout", "TestHang", "panic: test timed out after <time>"),
        ("build", None, "<path>/c_test.go:<n>:<n>: undefined: warp"),
    ]


@pytest.mark.parametrize("reported", [[], ["example/a::TestSplit", "example/a::TestSplit/odd"]])
def test_a_go_test_is_stored_under_its_package_with_or_without_a_report(reported):
    log = read(failed_job("--- FAIL: TestSplit (0s)\n    --- FAIL: TestSplit/odd (0s)\nFAIL\texample/a\t0.1s"))

    merged = merge_evidence(log, [TestError(test, Outcome.FAILED, "Failed", "", 1) for test in reported])

    assert [failure.test for failure in merged.failures] == ["example/a::TestSplit/odd"]


def test_go_namesakes_in_two_packages_are_two_tests():
    output = [f"--- FAIL: TestNew (0s)\nFAIL\texample/{package}\t0.1s" for package in "ab"]

    assert failed_and_flaky(*output)[0] == ["example/a::TestNew", "example/b::TestNew"]


@pytest.mark.parametrize(
    "output",
    [
        "test t::split ... FAILED\n---- t::split stdout ----\nthread 't::split' (77) panicked at src/a.rs:2:9:\nodd",
        "---- t::split stdout ----\nthread 't::split' panicked at 'odd', src/a.rs:2:9",
        "test t::split ...\nthread 't::split' panicked at src/a.rs:2:9:\nodd\nFAILED\n\nfailures:\n    t::split\n",
    ],
    ids=["captured", "before Rust 1.73", "not captured"],
)
def test_cargo_gives_a_test_its_panics_message(output):
    assert failures(output, "test result: FAILED. 1 passed; 1 failed; 0 ignored") == [("test", "t::split", "odd")]


def test_cargo_names_the_test_that_aborted_and_leaves_the_line_out_of_a_doctests_id():
    output = [
        "test src/a.rs - split (line 12) ... FAILED",
        "test t::join ... error: test failed, to rerun pass `--lib`",
        "  process didn't exit successfully: `/t/debug/deps/a-1f` (signal: 6, SIGABRT: process abort signal)",
    ]

    assert failed_and_flaky(*output) == (["src/a.rs - split", "t::join"], [])


def test_nextest_retries_tell_flaky_tests_from_failed_ones():
    output = [
        "  TRY 1 FAIL [   0.1s] (───) tiles t::race",
        "  TRY 2 PASS [   0.1s] (1/2) tiles t::race",
        "  TRY 2 ABRT [   0.1s] (2/2) tiles t::bad",
        "     Summary [   0.4s] 2 tests run: 1 passed (1 flaky), 1 failed",
        "   FLAKY 2/2 [   0.1s] (1/2) tiles t::race",
        "  TRY 2 ABRT [   0.1s] (2/2) tiles t::bad",
    ]

    assert failed_and_flaky(*output) == (["tiles::t::bad"], ["tiles::t::race"])


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("splits(org.example.TileTest)", "org.example.TileTest::splits"),
        ("splits[2](org.example.TileTest)", "org.example.TileTest::splits[2]"),
        ("org.example.TileTest.splits", "org.example.TileTest::splits"),
        ("org.example.TileTest.splits(int, String)[2] --", "org.example.TileTest::splits(int, String)[2]"),
        ("splits", "org.example.TileTest::splits"),
        ("org.example.TileTest", "org.example.TileTest"),
    ],
)
def test_surefire_ids_are_those_of_its_reports(name, test):
    output = [
        "[ERROR] Tests run: 3, Failures: 0, Errors: 1, Time elapsed: 1 s <<< FAILURE! - in org.example.TileTest",
        f"[ERROR] {name} Time elapsed: 0.1 s <<< ERROR!",
        "java.lang.IllegalStateException: cannot start\n\tat org.example.Tile.start(Tile.java:3)",
        "Caused by: java.net.BindException: Address already in use\n\tat org.example.Tile.bind(Tile.java:9)",
    ]

    assert failures(*output) == [("test", test, "java.net.BindException: Address already in use")]


def test_surefire_lists_flakes_and_crashed_classes():
    output = [
        "[ERROR] org.example.T.race  Time elapsed: 1 s  <<< FAILURE!",
        "[WARNING] Flakes: \n[WARNING] org.example.T.race\n[ERROR]   Run 1: T.race:3 lost\n[INFO]   Run 2: PASS",
        "[ERROR] Command was java -XX:+HeapDumpOnOutOfMemoryError",
        "[ERROR] Crashed tests:\n[ERROR] org.example.NativeTest",
    ]

    assert failed_and_flaky(*output) == (["org.example.NativeTest"], ["org.example.T::race"])


@pytest.mark.parametrize(
    "finding",
    [
        "M D DLS: Dead store to width in org.example.Tile.split()  At Tile.java:[line 14]",
        "[ERROR] Medium: Unread field: Tile.width [org.example.Tile] At Tile.java:[line 14] URF_UNREAD_FIELD",
    ],
)
def test_a_spotbugs_finding_is_the_failure(finding):
    [failure] = read(failed_job(finding, "[ERROR] Failed to execute goal com.github.spotbugs:check")).failures

    assert (failure.kind, failure.text) == ("lint", finding)
