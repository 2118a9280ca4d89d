"""Decides which of the errors in a failed step are its failures."""

from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from ingest.parsers.logs.attempts import Attempt
from ingest.parsers.logs.endings import fatal_error
from ingest.parsers.logs.excerpts import failure_at
from ingest.parsers.logs.hits import Hit, confirm_hits
from ingest.parsers.logs.listing import list_diagnostics, list_tests, names_test
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import Place
from ingest.parsers.logs.rules import Role, Rule, RuleSet
from ingest.parsers.logs.scorer import ERROR_WORDS, SHUTDOWN, guess_failure_line
from ingest.parsers.logs.signatures import signature
from ingest.parsers.logs.steps import Step, TestOutcomes
from ingest.parsers.logs.totals import Shortfall
from ingest.parsers.logs.tracebacks import SYMPTOMS
from ingest.records.failures import Failure, FailureKind

SCORER_RULE = "scorer"
SCORED_LINES = 400
SAYS_FAILED = Pattern(rf"{ERROR_WORDS}|exit (?:code|status) [1-9]")
CRASH_KINDS = frozenset({FailureKind.CRASH, FailureKind.GPU_FAULT, FailureKind.OUT_OF_MEMORY})
TIMEOUT_KINDS = frozenset({FailureKind.TIMEOUT, FailureKind.CANCELLED})
UNUSUAL_EXCEPTION = Rule("exception", FailureKind.OTHER, pattern="", example="", role=Role.LIKELY, builtin=True)
"""For the last line of a Python traceback, when the exception's name gives nothing away."""


class StepResult(NamedTuple):
    """A step's failures, and its tests that passed on a retry."""

    failures: list[Failure]
    flaky: list[Attempt]


def stopping_rule(line: Place | None, rules: RuleSet) -> Rule | None:
    """Return the rule of a line that says the step was timed out or cancelled."""
    rule = rules.match(line.text) if line else None
    return rule if rule and rule.role is Role.WRAPPER and rule.kind in TIMEOUT_KINDS else None


def step_failures(step: Step, end: Place, rules: RuleSet, baseline: Container[int]) -> StepResult:
    """Return a failed step's tests, diagnostics and fatal error, or failing all those a guess."""
    stopped = stopping_rule(end, rules)
    python_failed = any(attempt.place.number >= step.first_line for attempt in step.python.tally.failed.values())
    # What is printed during a run of Python tests belongs to those tests, which are already accounted for.
    settled_at = step.python.settled_at or (end.number if python_failed else 0)
    hits = confirm_hits((place for place in step.certain if place.number >= step.first_line), rules)
    unsettled = [hit for hit in hits if hit.place.number > settled_at or _outlives(hit, step, python_failed)]
    outcomes = step.test_outcomes(list_tests(unsettled, rules))
    failures = [attempt.failure(rules) for attempt in outcomes.failed]
    has_other_tests = any(attempt.rule not in ("pytest", "unittest") for attempt in outcomes.failed)
    has_build_errors = any(runner.has_build_errors for runner in step.runners.values())
    failures += list_diagnostics(unsettled, rules, beside_tests=has_other_tests and not has_build_errors)

    from_line = max(step.first_line, settled_at + 1)
    likely = confirm_hits(
        (place for place in step.likely if from_line <= place.number <= end.number), rules, UNUSUAL_EXCEPTION
    )
    if failures:
        after_tests = step.python.settled_at > 0 and not any(failure.kind in SYMPTOMS for failure in failures)
        likely = [hit for hit in likely if hit.rule.kind in CRASH_KINDS and after_tests]
    fatal = fatal_error(likely, end, step.recovered_at, rules, baseline, stopped=stopped is not None)
    if fatal:
        failures.append(_fatal_failure(fatal, step))

    only_tests = all(failure.test for failure in failures)
    if stopped and (not failures or (stopped.kind is FailureKind.TIMEOUT and only_tests)):
        failures.append(failure_at(end, stopped.kind, signature(end.text), rule=stopped.name, generic=True))
    # tox and its like run every check, and fail at the end for one that failed before the tests.
    failures = failures or list_diagnostics([hit for hit in hits if hit.rule.kind is FailureKind.LINT], rules)
    failures = failures or _last_resort(step, end, from_line, rules, baseline)
    shortfall = _shortfall(step, outcomes, sum(map(names_test, hits)))
    return StepResult([*failures, shortfall.failure()] if shortfall else failures, outcomes.flaky)


def _outlives(hit: Hit, step: Step, python_failed: bool) -> bool:
    """Return whether a line above the end of the step's Python tests still counts."""
    is_test = hit.rule.kind is FailureKind.TEST
    if python_failed:
        return is_test and hit.place.number < step.python.first_session_at
    return is_test or not hit.rule.builtin


def _shortfall(step: Step, outcomes: TestOutcomes, test_lines: int) -> Shortfall | None:
    """Return the failed tests that the step's runners counted and that no line names."""
    shortfalls = [shortfall for shortfall in step.python.shortfalls if shortfall.place.number >= step.first_line]
    missing = sum(shortfall.missing for shortfall in shortfalls) + step.python.tally.dropped
    total = step.largest_total
    named = max(outcomes.result_count, test_lines)
    if total and total.place.number >= step.first_line and total.missing > named:
        shortfalls.append(total)
        missing += total.missing - named
    place = shortfalls[0].place if shortfalls else step.end
    return Shortfall(place, missing) if missing and place else None


def _fatal_failure(hit: Hit, step: Step) -> Failure:
    # A command that is retried prints the same error each time, and the first has the most context.
    first = next(place for place in step.likely if place.number >= step.first_line and place.text == hit.place.text)
    failure = Hit(first, hit.rule).failure(step.rules)
    # Where the log breaks off inside a step, nothing says that the last error ended it.
    is_unconfirmed = step.is_script and not step.marked_failed and failure.kind not in SYMPTOMS
    return replace(failure, generic=failure.generic or is_unconfirmed)


def _last_resort(step: Step, end: Place, from_line: int, rules: RuleSet, baseline: Container[int]) -> list[Failure]:
    lines = [*end.before(min(SCORED_LINES, end.number - max(from_line, step.recovered_at + 1))), end.text]
    best = guess_failure_line(lines, rules, baseline)
    if best and (best.convincing or step.marked_failed):
        place = end.moved(best.position + 1 - len(lines))
        # A line that a rule knows is only left to the scorer if the step went on after it.
        generic = not best.convincing or rules.match(place.text) is not None or SHUTDOWN.matches(place.text)
        return [failure_at(place, FailureKind.OTHER, signature(place.text), rule=SCORER_RULE, generic=generic)]
    position = len(lines) - 1 if step.marked_failed else _last_admission(lines, rules)
    if position is None:
        return []
    place = end.moved(position + 1 - len(lines))
    return [failure_at(place, FailureKind.OTHER, signature(place.text), rule="no-cause", generic=True)]


def _last_admission(lines: list[str], rules: RuleSet) -> int | None:
    """Find a tool's own word that it failed, in a log with no CI service's markers."""
    for position in range(len(lines) - 1, -1, -1):
        rule = rules.match(lines[position])
        if rule and rule.role in (Role.WRAPPER, Role.EXIT) and SAYS_FAILED.matches(lines[position]):
            return position
    return None
