"""Reads the JSON of Jenkins's test reports, giving tests the ids and outcomes that their JUnit files would."""

from collections import defaultdict

from ingest.limits import Limits
from ingest.parsers.folding import GREEN, RED, SKIPPED, ResultMerger
from ingest.parsers.jenkins_names import parse_axes_url
from ingest.parsers.jenkins_values import Json, get_object, get_objects, get_text
from ingest.parsers.junit_ids import CATCH2_CLASS
from ingest.parsers.junit_outcomes import Attributes, CaseOutcome
from ingest.parsers.junit_suites import Runner, Suite
from ingest.records.results import TestReport

SEEN = {"PASSED": GREEN, "FIXED": GREEN, "FAILED": RED, "REGRESSION": RED, "SKIPPED": SKIPPED}


def parse_test_reports(reply: Json, limits: Limits) -> dict[str, TestReport]:
    """Read a build's reports, keyed by the axes of each matrix configuration. Any other build has the key ""."""
    suites: defaultdict[str, list[Json]] = defaultdict(list)
    suites[""] += get_objects(reply, "suites")
    for child in get_objects(reply, "childReports"):
        suites[parse_axes_url(get_text(get_object(child, "child"), "url"))] += get_objects(
            get_object(child, "result"), "suites"
        )
    reports = {axes: _read_report(listed, limits) for axes, listed in suites.items()}
    return {axes: report for axes, report in reports.items() if report}


def _read_report(suites: list[Json], limits: Limits) -> TestReport | None:
    """Merge suites, each as a variant of its own, since Jenkins does not say which file each came from.

    The exception is a pytest suite of a single test that failed in the same stage, which is how PyTorch retries.
    """
    merger = ResultMerger()
    merger.has_report = bool(suites)
    variant_of_failure: dict[tuple[str, str, str], str] = {}
    for number, suite in enumerate(sorted(suites, key=_reading_order)):
        stage = str(suite.get("enclosingBlockNames") or "")
        cases = get_objects(suite, "cases")
        variant = str(number)
        if _may_be_retry(suite):
            variant = variant_of_failure.get((stage, *_class_and_name(cases[0])), variant)
        collected = Suite(get_text(suite, "name"), _runner(suite), merger)
        for case in cases:
            seen = SEEN.get(get_text(case, "status"))
            if seen == RED:
                variant_of_failure[stage, *_class_and_name(case)] = variant
            if seen:
                attributes = _attributes(case)
                collected.add_cases([(attributes, _outcome(case, attributes, seen, limits))])
        collected.finish(variant)
    return merger.finish()


def _reading_order(suite: Json) -> tuple[bool, bool]:
    """Sort possible retries last, and those that passed last of all."""
    has_failure = any(SEEN.get(get_text(case, "status")) == RED for case in get_objects(suite, "cases"))
    return _may_be_retry(suite), not has_failure


def _may_be_retry(suite: Json) -> bool:
    return get_text(suite, "name") == "pytest" and len(set(map(_class_and_name, get_objects(suite, "cases")))) == 1


def _class_and_name(case: Json) -> tuple[str, str]:
    return get_text(case, "className"), get_text(case, "name")


def _runner(suite: Json) -> Runner:
    if get_text(suite, "name") == "pytest":
        return Runner.PYTHON
    if any(CATCH2_CLASS.fullmatch(get_text(case, "className")) for case in get_objects(suite, "cases")):
        return Runner.CATCH2
    return Runner.UNKNOWN


def _attributes(case: Json) -> Attributes:
    """Spell a case as its XML attributes."""
    attributes = {"classname": get_text(case, "className"), "name": get_text(case, "name")}
    seconds = case.get("duration")
    if isinstance(seconds, int | float):
        attributes["time"] = str(seconds)
    return attributes


def _outcome(case: Json, attributes: Attributes, seen: int, limits: Limits) -> CaseOutcome:
    outcome = CaseOutcome(limits.message_bytes)
    for flake in get_objects(case, "flakyFailures"):
        if outcome.add_failure("flakyFailure", {"message": get_text(flake, "message")}):
            outcome.add_text("flakyFailure", get_text(flake, "stackTrace"))
    if seen == SKIPPED:
        outcome.add_skip(attributes, get_text(case, "skippedMessage"))
    elif seen == RED and outcome.add_failure("failure", {"message": get_text(case, "errorDetails")}):
        outcome.add_text("failure", get_text(case, "errorStackTrace"))
    return outcome
