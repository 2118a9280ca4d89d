"""What PyTorch's run_test.py prints: a few lines for a file that passes, and everything for one that was retried."""

from datetime import datetime

from hud.simulator.demo.catalogue import Suite
from hud.simulator.demo.execution import REPEATS_OF_A_DISABLED_TEST, JobPlan
from hud.simulator.demo.output.processes import PROCESSES_PER_TEST, Process, processes
from hud.simulator.demo.output.reports import report_path
from hud.simulator.formats import Case, JobLog

PYTHON = "/opt/conda/envs/py_3.10/bin/python"
SIGNALS = {"SIGABRT": (6, "Aborted"), "SIGSEGV": (11, "Segmentation fault")}
KEEPING_GOING = (
    "Test failed consistently, continuing with the rest of the tests due to continue-through-error being set"
)
GREEN = "\x1b[32m"
RED = "\x1b[31m"
YELLOW = "\x1b[33m"
RESET = "\x1b[0m"


def write_test_run(log: JobLog, execution: JobPlan, deadline: datetime) -> None:
    """Write run_test.py's output for all of a job's files, stopping at `deadline`."""
    failure_lines = []
    for test in execution.repeats:
        module = test.partition(".py::")[0]
        _announce(log, module, f"--flake-runs={REPEATS_OF_A_DISABLED_TEST}")
        log.write(f"{module} 1/1 was successful, full logs can be found in artifacts with path {_log_path(module, 0)}")
    for suite, seconds in execution.suite_seconds().items():
        _announce(log, suite.module, "--reruns=2")
        if (deadline - log.now).total_seconds() < seconds:
            return
        log.wait(seconds)
        failure_line = _write_result(log, execution, suite)
        if failure_line:
            failure_lines.append(failure_line)
            log.write(failure_line)
        log.write(f"Finished {suite.module} 1/1 ... {_clock(log)}, took {seconds / 60:.2f}min")
    log.write(*failure_lines)
    if failure_lines and not execution.keep_going:
        log.write("Tip: You can keep running tests even on failure by passing --keep-going to run_test.py.")


def _clock(log: JobLog) -> str:
    return f"[{log.now:%Y-%m-%d %H:%M:%S.%f}]"


def _log_path(module: str, seed: int) -> str:
    return f"test/test-reports/{module.replace('/', '.')}_1.1_{seed:016x}_.log"


def _announce(log: JobLog, module: str, retry_option: str) -> None:
    """Write the lines with which run_test.py starts a file."""
    argv = [PYTHON, "-bb", f"{module}.py", "--shard-id=1", "--num-shards=1", "-v", "--use-pytest", "-x", retry_option]
    log.write(f"Running {module} 1/1 ... {_clock(log)}", f"Executing {argv} ... {_clock(log)}")


def _write_result(log: JobLog, plan: JobPlan, suite: Suite) -> str | None:
    """Write the output of one file. If it failed, return the line that says so."""
    label = f"{suite.module} 1/1"
    path = _log_path(suite.module, plan.seed)
    ran = processes(plan, suite) if not suite.seconds.keys().isdisjoint(plan.mishaps) else []
    if len(ran) <= 1:
        log.write(f"{label} was successful, full logs can be found in artifacts with path {path}")
        return None
    flaky = []
    failed = []
    log.write("", f"PRINTING LOG FILE of {label} ({path})")
    for process in ran:
        _write_process(log, suite, process)
        test = f"test/{process.cases[-1].test}"
        if process.retry and not process.mishap:
            flaky.append(test)
            log.write("Got exit code 0", "Test succeeded in new process, continuing with the rest of the tests")
        elif process.retry == PROCESSES_PER_TEST - 1:
            failed.append(test)
            log.write(f"FAILED CONSISTENTLY: {test}")
            log.write(KEEPING_GOING if plan.keep_going else "Stopping at first consistent failure")
        elif process.mishap:
            log.write("Retrying single test...")
    if flaky:
        log.write(f"The following tests failed and then succeeded when run in a new process{flaky}")
    if failed:
        log.write(f"The following tests failed consistently: {failed}")
    log.write("", f"FINISHED PRINTING LOG FILE of {label} ({path})", "")
    last = ran[-1]
    signal = f" Received signal: {last.mishap.signal}" if last.mishap and last.crashed else ""
    return f"{label} failed!{signal}" if failed else None


def _write_process(log: JobLog, suite: Suite, process: Process) -> None:
    """Write the pytest output of one process."""
    tests = list(suite.seconds)
    last = process.cases[-1]
    already_run = tests.index(process.cases[0].test)
    log.write(f"Test results will be stored in {report_path(suite.file, process.report_id)}")
    log.write(" test session starts ".center(80, "="), f"collecting ... collected {len(tests)} items")
    if process.retry:
        log.write(f"stepcurrent: skipping {already_run} already run items. Running only test/{last.test}")
    elif already_run:
        log.write(f"stepcurrent: skipping {already_run} already run items.")
    planned = 1 if process.retry else len(tests) - already_run
    for position, case in enumerate(process.cases[:-1] if process.crashed else process.cases, 1):
        log.write(*_progress_lines(case, position * 100 // planned))
    if process.mishap and process.crashed:
        number, description = SIGNALS[process.mishap.signal]
        log.write(f"{last.test} {last.message}", f"Fatal Python error: {description}")
        log.write("", "Current thread 0x00007f3a5c1fe740 (most recent call first):", last.traceback.split("\n")[1])
        log.write(f"Got exit code -{number} ({process.mishap.signal})")
        return
    if process.mishap:
        log.write(" FAILURES ".center(80, "="), f" {'.'.join(last.test.split('::')[1:])} ".center(100, "_"))
        log.write(last.traceback, " short test summary info ".center(80, "="))
        log.write(f"{RED}FAILED{RESET} [{last.seconds:.4f}s] {last.test} - {last.message.splitlines()[0]}")
    outcomes = [case.outcome for case in process.cases]
    counts = {outcome: outcomes.count(outcome) for outcome in ("failed", "passed", "skipped")}
    tally = {**counts, "rerun": sum(case.reruns for case in process.cases)}
    summary = ", ".join(f"{count} {outcome}" for outcome, count in tally.items() if count)
    log.write(f" {summary} in {sum(case.seconds for case in process.cases):.2f}s ".center(80, "="))
    if process.mishap:
        log.write("Got exit code 1")


def _progress_lines(case: Case, percent: int) -> list[str]:
    """Return pytest's verbose line for each try of a case."""
    colour = {"passed": GREEN, "failed": RED}.get(case.outcome, YELLOW)
    words = ["('RERUN', {'yellow': True})"] * case.reruns + [f"{colour}{case.outcome.upper()}{RESET}"]
    return [f"{case.test} {word} [{case.seconds:.4f}s] [{percent:3}%]" for word in words]
