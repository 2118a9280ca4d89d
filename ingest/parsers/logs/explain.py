"""Says why a job failed, from its log."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import IO

from ingest.limits import DEFAULT_LIMITS, Limits
from ingest.parsers.logs.attempts import MAX_TESTS
from ingest.parsers.logs.listing import CODE_KINDS
from ingest.parsers.logs.reader import FailedStep, LogReader
from ingest.parsers.logs.retries import FILE_RULE
from ingest.parsers.logs.rules import RuleSet, builtin_rules
from ingest.parsers.logs.signatures import without_host
from ingest.parsers.logs.totals import UNLISTED_RULE, with_unlisted
from ingest.records.failures import Explanation, Failure, FailureKind

OPTIONAL_STEP_KINDS = frozenset({FailureKind.OTHER, FailureKind.NETWORK})
MAIN_STEP_LINES = 200


def explain(
    stream: IO[bytes],
    *,
    rules: RuleSet | None = None,
    baseline: Container[int] = frozenset(),
    limits: Limits = DEFAULT_LIMITS,
) -> Explanation:
    """Return every failure in a log, most useful first. Raises only LimitError.

    `baseline` holds fingerprints from `read_passing_log`: lines that also appear when the job passes.
    """
    rules = rules or builtin_rules()
    blocks = rules.read_blocks(stream, limits)
    reader = LogReader(rules, baseline)
    for block in blocks:
        reader.read(block)
    reader.close()
    failures = _job_failures(reader.failed_steps)
    failed_tests = {failure.test for failure in failures}
    flaky = [failure for test, failure in reader.flaky.items() if test not in failed_tests]
    hostname = reader.environment.environment.hostname
    return Explanation(
        failures=mask_host(failures, hostname),
        flaky=mask_host(flaky, hostname),
        environment=reader.environment.environment,
        stopped_early=reader.stopped_early and bool(failures),
        note=blocks.note or _note(reader, failures, blocks.codec),
    )


def mask_host(failures: Sequence[Failure], hostname: str | None) -> tuple[Failure, ...]:
    """Mask the name of the job's own machine in each signature."""
    if not hostname:
        return tuple(failures)
    return tuple(replace(failure, signature=without_host(failure.signature, hostname)) for failure in failures)


def _job_failures(steps: Sequence[FailedStep]) -> tuple[Failure, ...]:
    """Return the failures of the step that broke the job, and of later ones that found more wrong with the code.

    A log does not say which steps may fail. A short one with no clear cause is taken to have been survived if
    the job went on to its real work.
    """
    if not steps:
        return ()
    first = steps[0]
    kinds = {failure.kind for failure in first.failures}
    later = [step for step in steps[1:] if _judges_code(step) and FailureKind.BUILD not in kinds]
    chosen = [first, *later]
    if first.lines < MAIN_STEP_LINES and kinds <= OPTIONAL_STEP_KINDS:
        main = [step for step in steps[1:] if step.lines >= max(MAIN_STEP_LINES, 10 * first.lines)]
        chosen = later or main[:1] or [first]
    distinct: dict[str, Failure] = {}
    for step in chosen:
        for failure in step.failures:
            known = distinct.setdefault(failure.test or failure.signature, failure)
            if failure.rule == UNLISTED_RULE and known is not failure:
                distinct[failure.signature] = with_unlisted(known, known.unlisted + failure.unlisted)
    return tuple(sorted(distinct.values(), key=lambda failure: failure.generic and not failure.test))


def _judges_code(step: FailedStep) -> bool:
    return any(failure.test or failure.kind in CODE_KINDS or failure.rule == FILE_RULE for failure in step.failures)


def _note(reader: LogReader, failures: Sequence[Failure], codec: str) -> str:
    if reader.overflowed:
        return f"Only the first {MAX_TESTS:,} failed tests of a step are listed."
    if failures:
        return ""
    if not reader.has_text:
        return "The log is empty."
    # A log that starts with a NUL looks like UTF-16.
    read_as = "" if codec.startswith("utf-8") else f" Read as {codec.upper()}, based on the first bytes."
    return f"No step failed and no line reports an error.{read_as}"
