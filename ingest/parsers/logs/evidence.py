"""Merges what a job's log, test reports and annotations say into one list."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ingest.parsers.logs.attempts import names_no_cause
from ingest.parsers.logs.causes import SCORER_RULE, TIMEOUT_KINDS
from ingest.parsers.logs.excerpts import MAX_EXCERPT_LINES, printable, quote
from ingest.parsers.logs.explain import mask_host
from ingest.parsers.logs.messages import error_in_report
from ingest.parsers.logs.node_ids import without_subtest
from ingest.parsers.logs.retries import FILE_RULE
from ingest.parsers.logs.rules import Role, RuleSet, builtin_rules
from ingest.parsers.logs.runners.go import GO_RULE
from ingest.parsers.logs.signatures import NO_MESSAGE, error_signature, signature
from ingest.parsers.logs.tally import CONSISTENT_RULE
from ingest.parsers.logs.totals import with_unlisted
from ingest.parsers.logs.tracebacks import (
    SYMPTOMS,
    first_statement,
    is_aftermath,
    kind_of_test_error,
    reproduce_command,
)
from ingest.records.failures import Explanation, Failure, FailureKind
from ingest.records.results import Outcome, TestError, split_parameters

JUNIT_RULE = "junit"
MACHINE_KINDS = frozenset({FailureKind.RUNNER, FailureKind.DISK})
MAX_NAMESAKES = 1000


def merge_evidence(
    log: Explanation,
    errors: Sequence[TestError],
    annotations: Sequence[str] = (),
    *,
    rules: RuleSet | None = None,
) -> Explanation:
    """Return one entry for each test, and for each other thing that went wrong."""
    rules = rules or builtin_rules()
    failures, flaky = _merge_tests(log, errors, rules)
    failures = _without_generic(_add_annotations(failures, annotations, rules))
    hostname = log.environment.hostname
    return replace(log, failures=mask_host(failures, hostname), flaky=mask_host(flaky, hostname))


class IdMatcher:
    """Finds a test among others whose ids may have more or fewer parts: a file, its folders, a class, parameters."""

    def __init__(self, tests: Iterable[str]) -> None:
        self._tests = set(tests)
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for test in self._tests:
            self._by_name[_bare_name(test)].append(test)

    def find(self, test: str) -> str | None:
        """Return the one id that can mean the same test."""
        if test in self._tests:
            return test
        namesakes = self._by_name.get(_bare_name(test), [])
        if len(namesakes) > MAX_NAMESAKES:
            return None
        matches = [other for other in namesakes if _same_test(test, other)]
        return matches[0] if len(matches) == 1 else None


def _merge_tests(log: Explanation, errors: Sequence[TestError], rules: RuleSet) -> tuple[list[Failure], list[Failure]]:
    reported = {error.test: error for error in errors}
    matcher = IdMatcher(reported)
    log_explains_job = not log.failures or any(not _is_guess(failure) for failure in log.failures)
    failures: list[Failure] = []
    flaky: list[Failure] = []
    for entries, failed in ((log.failures, True), (log.flaky, False)):
        for entry in map(_with_package, entries):
            error = reported.pop(matcher.find(entry.test) or "", None) if entry.test else None
            if error is None:
                (failures if failed else flaky).append(entry)
                continue
            # A killed process leaves no report, so the runner's own last word outranks the reports that remain.
            if failed:
                still_failed = error.outcome is Outcome.FAILED or entry.rule == CONSISTENT_RULE
            else:
                still_failed = error.outcome is Outcome.FAILED and not log_explains_job
            (failures if still_failed else flaky).append(_combined(entry, _from_report(error, rules), rules))
    # A report of ctest names the programs, and one of Go the parent tests. The log has named what failed in them.
    containers = {name for entry in (*failures, *flaky) for name in _containers(entry)}
    # unittest's reports name each subtest.
    logged = {entry.test for entry in failures}
    only_reported = [
        error
        for error in reported.values()
        if error.test not in containers and without_subtest(error.test) not in logged
    ]
    for error in only_reported:
        (failures if error.outcome is Outcome.FAILED else flaky).append(_from_report(error, rules))
    failures = _without_reported(failures, sum(error.outcome is Outcome.FAILED for error in only_reported))
    # A file that could not be imported is a test in the reports, and only an error in the log.
    of_tests = {failure.signature for failure in failures if failure.test}
    return [failure for failure in failures if failure.test or failure.signature not in of_tests], flaky


def _with_package(entry: Failure) -> Failure:
    """Give a Go test the id that its report has, which starts with its package."""
    if entry.rule == GO_RULE and entry.target and entry.test and "::" not in entry.test:
        return replace(entry, test=f"{entry.target}::{entry.test}")
    return entry


def _containers(entry: Failure) -> list[str]:
    if entry.rule != GO_RULE or not entry.test:
        # Bazel's report spells //a:b as a/b.
        return [entry.target, entry.target.removeprefix("//").replace(":", "/")] if entry.target else []
    subtests = entry.test.rpartition("::")[2].count("/")
    return [entry.test.rsplit("/", depth)[0] for depth in range(1, subtests + 1)]


def _without_reported(failures: list[Failure], count: int) -> list[Failure]:
    """Take the tests that only the reports name off the count of those that are missing from the log."""
    return [
        with_unlisted(failure, failure.unlisted - count) if failure.unlisted else failure
        for failure in failures
        if not failure.unlisted or failure.unlisted > count
    ]


def _bare_name(test: str) -> str:
    return split_parameters(test)[0].replace("::", ".").rpartition(".")[2]


def _same_test(one: str, other: str) -> bool:
    """Return whether two ids differ only in that one lacks the file, its leading folders or the class."""
    shorter, longer = sorted((one.replace("::", "."), other.replace("::", ".")), key=len)
    if shorter == longer or longer.endswith((f"/{shorter}", f".{shorter}")):
        return True
    file, _, name = min(one, other, key=len).partition("::")
    has_same_file = file.endswith(".py") and max(one, other, key=len).partition("::")[0].endswith(file)
    return has_same_file and longer.endswith(f".{name}")


def _from_report(report: TestError, rules: RuleSet) -> Failure:
    raised = error_in_report(report.message, report.details, rules)
    lines = (report.details or report.message).strip().split("\n")
    last = max(MAX_EXCERPT_LINES, raised.lines_down + 10)
    return Failure(
        text=printable(raised.error or NO_MESSAGE),
        kind=kind_of_test_error(raised.error, rules),
        signature=error_signature(raised.error, report.test, raised.location),
        test=report.test,
        excerpt_text=quote(lines[:last][-MAX_EXCERPT_LINES:]),
        error=printable(raised.error),
        generic=names_no_cause(raised.error, report.test, rules),
        rule=JUNIT_RULE,
        reproduce=printable(reproduce_command(report.details) or reproduce_command(report.message), 2000),
    )


def _combined(logged: Failure, reported: Failure, rules: RuleSet) -> Failure:
    """Join the log's place with the report's error, which is never cut short.

    A death, a child's error and a program's output show only in the log.
    """
    died = logged.kind in SYMPTOMS and logged.kind is not reported.kind
    log_knows_more = died or is_aftermath(reported.error, rules) or bool(logged.target)
    use_log = (log_knows_more and not logged.generic) or (reported.generic and bool(logged.error))
    source = logged if use_log else reported
    return replace(
        logged,
        test=reported.test,
        kind=source.kind,
        signature=source.signature,
        error=source.error,
        generic=source.generic,
        reproduce=logged.reproduce or reported.reproduce,
    )


def _add_annotations(failures: list[Failure], annotations: Sequence[str], rules: RuleSet) -> list[Failure]:
    for annotation in annotations:
        text = first_statement(annotation)
        rule = rules.match(text)
        if rule is None or rule.role is Role.IGNORE:
            continue
        generic = rule.role is Role.WRAPPER
        if rule.kind not in (TIMEOUT_KINDS if generic else MACHINE_KINDS):
            continue
        error = (rule.compiled.search(text) or {}).get("error", text)
        added = Failure(printable(text), rule.kind, signature(error), generic=generic, rule=rule.name)
        if any(failure.rule == rule.name or (generic and _is_stop(failure, {rule.kind})) for failure in failures):
            continue
        # A runner that fails its health check disconnects on purpose.
        if not generic and any(failure.kind in MACHINE_KINDS and not failure.test for failure in failures):
            continue
        cancelled = next((failure for failure in failures if _is_stop(failure, {FailureKind.CANCELLED})), None)
        if cancelled:
            added = replace(added, line=cancelled.line, excerpt=cancelled.excerpt, excerpt_text=cancelled.excerpt_text)
        failures = [*failures, added]
    return failures


def _without_generic(failures: list[Failure]) -> list[Failure]:
    """Drop what names no cause, if something else does. Failed tests do not explain a timeout or a crash after them."""
    specific = [failure for failure in failures if failure.test or not _is_guess(failure) or failure.rule == FILE_RULE]
    timeouts = [failure for failure in failures if _is_stop(failure, {FailureKind.TIMEOUT})]
    crashes = [failure for failure in failures if _is_stop(failure, {FailureKind.CRASH}) and failure not in specific]
    unlisted = [failure for failure in failures if failure.unlisted]
    if not specific:
        return timeouts + unlisted if timeouts else failures
    only_tests = all(failure.test for failure in specific)
    return specific + (timeouts + crashes if only_tests else []) + unlisted


def _is_guess(failure: Failure) -> bool:
    return failure.generic or failure.rule == SCORER_RULE


def _is_stop(failure: Failure, kinds: set[FailureKind]) -> bool:
    return failure.generic and failure.test is None and failure.kind in kinds
