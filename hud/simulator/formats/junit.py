"""JUnit XML as PyTorch's pytest set-up writes it."""

from collections.abc import Iterable
from functools import lru_cache
from html import escape
from typing import Literal, NamedTuple


class Case(NamedTuple):
    """The result of one test.

    `test` is `file::Class::name`. `reruns` counts the failed tries before `outcome`, in the same process.
    """

    test: str
    outcome: Literal["passed", "failed", "error", "skipped", "xfailed"] = "passed"
    seconds: float = 0.1
    message: str = ""
    reruns: int = 0
    traceback: str = ""


def junit_xml(cases: Iterable[Case]) -> bytes:
    """Return a JUnit report with one suite that contains the cases."""
    listed = list(cases)
    outcomes = [case.outcome for case in listed]
    suite = (
        f'<testsuite name="pytest" errors="{outcomes.count("error")}" failures="{outcomes.count("failed")}" '
        f'skipped="{outcomes.count("skipped") + outcomes.count("xfailed")}" tests="{len(listed)}" '
        f'time="{sum(case.seconds for case in listed):.3f}">'
    )
    elements = "\n".join(map(_testcase, listed))
    return (
        f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>{suite}\n{elements}\n</testsuite></testsuites>'.encode()
    )


@lru_cache(maxsize=8192)
def _identity(test: str) -> str:
    """Return the `classname`, `name` and `file` attributes for a test id."""
    *scope, name = escape(test).split("::")
    file = f' file="{scope.pop(0)}"' if scope and scope[0].endswith(".py") else ""
    return f'classname="{".".join(scope)}" name="{name}"{file}'


def _testcase(case: Case) -> str:
    """Return the `<testcase>` element of a case."""
    opening = f'<testcase {_identity(case.test)} time="{case.seconds:.3f}"'
    if case.outcome == "passed" and not case.reruns:
        return opening + "/>"
    message = escape(case.message).replace("\n", "&#10;")
    detail = f'message="{message}">{escape(case.traceback or case.message, quote=False)}'
    result = {
        "passed": "",
        "failed": f"<failure {detail}</failure>",
        "error": f"<error {detail}</error>",
        "skipped": f'<skipped type="pytest.skip" {detail}</skipped>',
        "xfailed": f'<skipped type="pytest.xfail" {detail}</skipped>',
    }[case.outcome]
    reruns = f"<rerun {detail}</rerun>" * case.reruns
    return f"{opening}>{reruns}{result}</testcase>"
