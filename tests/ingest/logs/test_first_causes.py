"""The first cause outranks its aftermath, and a child's error its parent's."""

import pytest

from tests.ingest.logs.samples import (
    EXIT_1,
    HANG,
    SESSION_START,
    TEST,
    failed_job,
    failing_session,
    job,
    progress,
    read,
    report,
    step,
    summary,
    traceback,
)

ERROR = "TypeError: split() takes no warps"
ERROR_SUMMARY = [("other", None, ERROR)]
HANG_SIGNATURE = "HW Exception by GPU node-<n> (Agent handle: <addr>) reason :GPU Hang"
CAUSE = "\n\nThe above exception was the direct cause of the following exception:\n\n"
CONTEXT = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
ENGINE_FAILED = "RuntimeError: Engine core initialization failed. See root cause above."
TRITON = "triton.compiler.errors.CompilationError: at 4:8:\ndef split(x):\n    y = tl.arange(0, 3)\n        ^"


def prefixed(prefix, text):
    return "\n".join(prefix + line for line in text.split("\n"))


def marked(text):
    return prefixed("E       ", text)


def pytest_report(*body):
    return "\n".join(
        [
            SESSION_START,
            "==== FAILURES ====",
            "____ test_split ____",
            *body,
            "==== short test summary info ====",
            "FAILED test_a.py::test_split",
            "==== 1 failed in 1s ====",
        ]
    )


@pytest.mark.parametrize(
    "aftermath",
    [
        "Killed",
        "serve.sh: line 3:  77 Killed                  python serve.py",
        "Fatal Python error: Aborted\nAborted (core dumped)",
        "\n".join(f"Gracefully exiting. Requests left: {count}" for count in range(5000)),
        "\n".join(["The server is not up yet"] * 500),
        traceback("EOFError"),
        traceback("ConnectionResetError: [Errno 104] Connection reset by peer"),
        traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:") + "\n====\nsplit.py FAILED",
        traceback("ray.exceptions.ActorDiedError: The actor died unexpectedly"),
        traceback(ENGINE_FAILED),
        traceback("tiles.LaunchProblem: a launcher that no rule knows"),
        "[rank1]:[E304 05:06:07.1 ProcessGroupNCCL.cpp:88] Watchdog caught collective operation timeout: WorkNCCL",
        "ERROR: the benchmark did not finish",
    ],
    ids=lambda text: text.split("\n")[-1][:40],
)
def test_an_exception_outranks_the_shutdown_that_follows_it(aftermath):
    [failure] = read(failed_job(traceback(ERROR), aftermath)).failures

    assert (summary([failure]), failure.generic, failure.line) == (ERROR_SUMMARY, False, 8)


def test_an_exception_explains_a_timeout_if_the_step_only_waited_after_it():
    log = job(step("serve", traceback(ERROR), *["Draining"] * 400, "##[error]The action 'Serve' has timed out."))

    assert summary(read(log).failures) == ERROR_SUMMARY


@pytest.mark.parametrize(
    "aftermath",
    [
        "GPU core dump failed: No space left on device\nAborted (core dumped)",
        traceback("EOFError: Ran out of input"),
        traceback("RuntimeError: HIP error: unspecified launch failure"),
        "Fatal Python error: Aborted\n" + "\n".join(f"frame #{n}: split + 0x7f00aa{n:04x}" for n in range(900)),
        f"{progress(400)}\nKilled",
        "\n".join(traceback(f"BrokenPipeError: rank {n}") for n in range(300)),
    ],
    ids=lambda text: text.split("\n")[-1][:40],
)
def test_a_gpu_fault_outranks_all_that_follows_it(aftermath):
    assert summary(read(failed_job(HANG, aftermath)).failures) == [("gpu_fault", None, HANG_SIGNATURE)]


@pytest.mark.parametrize(
    "output",
    [
        "Killed",
        "run.sh: line 3:  77 Segmentation fault      ./split",
        traceback(ENGINE_FAILED),
        traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:") + "\n====\nsplit.py FAILED",
        "Received sigquit from a child process, which has failed",
        f"{traceback('OSError: the cache is cold')}\n{progress(300)}\nKilled",
    ],
    ids=lambda text: text.split("\n")[-1][:40],
)
def test_what_only_says_that_a_process_ended_is_generic(output):
    [failure] = read(failed_job(output)).failures

    assert failure.generic
    assert "cache is cold" not in failure.text


def test_an_exception_that_the_step_survived_does_not_hide_a_later_one():
    log = failed_job(traceback("ImportError: no fast kernels"), progress(10), traceback(ERROR))

    assert summary(read(log).failures) == ERROR_SUMMARY


@pytest.mark.parametrize(
    ("inner", "link", "outer", "expected"),
    [
        (ERROR, CAUSE, "RuntimeError: the plan failed", ERROR),
        ("KeyError: 'cached'", CONTEXT, ERROR, ERROR),
        ("AssertionError: tiles differ", CONTEXT, "OSError: clean-up failed", "AssertionError: tiles differ"),
        ("queue.Empty", CAUSE, "TimeoutError: no tile came", "TimeoutError: no tile came"),
        (ERROR, CONTEXT, "BrokenPipeError: [Errno 32] Broken pipe", ERROR),
    ],
)
def test_a_chain_of_exceptions_gives_one_cause_in_a_step_and_in_a_test(inner, link, outer, expected):
    chain = traceback(inner) + link + traceback(outer)
    in_pytest_style = pytest_report(marked(inner) + link + marked(outer))

    logs = [failed_job(chain), failed_job(pytest_report(chain)), failed_job(in_pytest_style)]

    assert [read(log).failures[0].signature for log in logs] == [expected] * 3


@pytest.mark.parametrize(
    ("message", "kind", "signature"),
    [
        (
            f"RuntimeError: Process 0 exited with error code 10 and exception:\n{traceback('EOFError')}\n\n"
            f"Process 1 exited with error code 10 and exception:\n{traceback('RuntimeError: HIP out of memory')}",
            "out_of_memory",
            "RuntimeError: HIP out of memory",
        ),
        (
            f'ray.exceptions.RayTaskError(TypeError): ray::split() (pid=7)\n  File "a.py", line 3, in split\n{ERROR}',
            "test",
            ERROR,
        ),
        (
            "torch._inductor.exc.InductorError: CppCompileError: C++ compile error\n\nOutput:\n"
            "/tmp/x/main.cpp:4:1: error: no warp",
            "test",
            "<path>/main.cpp:<n>:<n>: error: no warp",
        ),
        (f"{TRITON}\narange's range must be a power of two", "test", "arange's range must be a power of two"),
    ],
    ids=["ranks", "Ray", "Inductor", "Triton"],
)
def test_a_childs_error_in_a_message_gives_the_kind_and_signature(message, kind, signature):
    for log in (pytest_report(marked(message)), pytest_report(traceback(message))):
        assert summary(read(failed_job(log)).failures) == [(kind, "test_a.py::test_split", signature)]


def test_tritons_reason_is_found_outside_tests_too():
    [failure] = read(failed_job(traceback(f"{TRITON}\nNameError('warp is not defined')"))).failures

    assert failure.signature == "NameError('warp is not defined')"


ENGINE_OUTPUT = prefixed("(EngineCore_DP0 pid=77) ERROR 03-04 05:06:07 [core.py:88] ", traceback(ERROR))


def test_a_childs_error_is_found_in_captured_output():
    log = pytest_report(marked(ENGINE_FAILED), "---- Captured stderr call ----", ENGINE_OUTPUT)

    [failure] = read(failed_job(log)).failures

    assert (failure.signature, failure.generic, failure.text) == (ERROR, False, ERROR)


def test_a_childs_error_is_found_in_live_output_however_long_that_is():
    started = f"{TEST} starting\n{progress(3000)}\n{ENGINE_OUTPUT}\n{progress(3000)}\nFAILED [0.52s] [100%]"
    log = failing_session(TEST, ENGINE_FAILED).replace(f"{TEST} FAILED [0.52s] [100%]", started)

    assert summary(read(failed_job(log)).failures) == [("test", TEST, ERROR)]


def test_a_childs_error_is_found_in_verbose_unittest_output():
    error = "AssertionError: Scalars differ\nExpected exit code 0 but got -6 for pid: 77"
    log = failed_job(
        f"test_split (__main__.Ring) ... {HANG}", "FAIL", "=" * 70, "FAIL: test_split (__main__.Ring)", traceback(error)
    )

    assert summary(read(log).failures) == [("gpu_fault", "Ring::test_split", HANG_SIGNATURE)]


def test_a_parents_error_alone_is_generic():
    [failure] = read(failed_job(failing_session(TEST, ENGINE_FAILED))).failures

    assert (failure.test, failure.generic) == (TEST, True)


def test_what_an_earlier_test_printed_does_not_explain_a_later_one():
    earlier = f"test_tiles.py::test_survives {ENGINE_OUTPUT}\nPASSED [ 50%]"
    log = "\n".join([SESSION_START, earlier, f"{TEST} FAILED", "==== FAILURES ====", report(TEST, ENGINE_FAILED)])

    assert [failure.generic for failure in read(failed_job(log)).failures] == [True]


def test_an_exception_in_a_test_outranks_the_kill_that_follows_it():
    log = job(step("pytest -sv", SESSION_START, f"{TEST} ", traceback(ERROR), "Killed", EXIT_1.replace("1", "137")))

    assert summary(read(log).failures) == [("test", TEST, ERROR)]
