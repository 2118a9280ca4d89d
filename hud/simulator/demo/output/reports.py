"""A job's `test-reports` artifact."""

from random import Random

from hud.simulator.demo.execution import REPEATS_OF_A_DISABLED_TEST, JobPlan
from hud.simulator.demo.output.processes import failed_case, processes
from hud.simulator.formats import Case, junit_xml

DISABLED_TEST_ERROR = "AssertionError: Scalars are not close!\n\nAbsolute difference: {number} (up to 1e-05 allowed)"


def report_archive(execution: JobPlan) -> bytes:
    """Return the job's zip of JUnit reports, with one report for each process that did not crash."""
    reports = {
        report_path(suite.file, process.report_id): junit_xml(process.cases)
        for suite in execution.suite_seconds()
        for process in processes(execution, suite)
        # A killed process writes no XML, so the tests that it had passed are lost too.
        if not process.crashed
    }
    random = Random(execution.seed)
    for test, failures in execution.repeats.items():
        cases = [failed_case(test, 6, DISABLED_TEST_ERROR, random) for _ in range(failures)]
        cases += [Case(test, "passed", 6)] * (REPEATS_OF_A_DISABLED_TEST - failures)
        random.shuffle(cases)
        reports[report_path(test.partition("::")[0], random.randbytes(8).hex())] = junit_xml(cases)
    return execution.pack_reports(reports)


def report_path(file: str, report_id: str) -> str:
    """Return the path at which run_test.py stores the report of one process."""
    invoking_file = file.removesuffix(".py").replace("/", ".")
    return f"test-reports/python-pytest/{invoking_file}/{invoking_file}-{report_id}.xml"
