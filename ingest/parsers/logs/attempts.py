"""One failed try of a test, and the failure that is listed for it."""

from dataclasses import dataclass, replace

from ingest.limits import KB
from ingest.parsers.logs.excerpts import failure_at
from ingest.parsers.logs.places import REACH_BYTES, Place
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.signatures import MAX_SIGNATURE_LENGTH, error_signature, signature
from ingest.parsers.logs.tracebacks import is_exit, kind_of_test_error
from ingest.records.failures import Failure, FailureKind

MAX_TESTS = 10_000
MAX_FULL_EXCERPTS = 1000
FAULT_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGIOT", "SIGBUS", "SIGILL", "SIGFPE")
FAULT_RULES = ("signal", "python-fatal")
PROCESS_DIED_RULE = "process-died"


@dataclass
class Attempt:
    """One failed try of a test, or of a test file when `test` is None."""

    test: str | None
    place: Place
    error: str = ""
    kind: FailureKind | None = None
    """None leaves it to the error."""
    rule: str = "pytest"
    first: int | None = None
    """The line where its report starts."""
    reproduce: str = ""
    file: str = ""
    """Set when the failure is the whole file's."""
    location: str = ""
    """What tells the error from others when it has no message."""
    target: str = ""
    """The ctest test, Bazel target or Go package that ran it."""
    test_in_stack: str | None = None
    """The test that a stack dump shows. It lacks its class and parameters, so any other name is preferred."""
    is_guess: bool = False
    """No rule or traceback gave the error; it is a line that reads like one."""
    declared_by: str = ""
    """The rule to list it under, when the runner itself declared it failed."""

    def caused_by(self, cause: "Attempt") -> "Attempt":
        """Return this attempt with another's error and place."""
        return replace(
            self, place=cause.place, error=cause.error, kind=cause.kind, location=cause.location, first=cause.first
        )

    def failure(self, rules: RuleSet) -> Failure:
        """Return the failure to list, with its signature and excerpt."""
        test = self.test
        kind = self.kind
        if test and "::" not in test and test.endswith(".py") and self.rule == "pytest":
            test = None
            kind = FailureKind.IMPORT
        elif self.file and kind is None:
            kind = FailureKind.IMPORT
        masked = error_signature(self.error, test, self.location) if self.error or test else signature(self.place.text)
        if self.file and self.error and kind in (FailureKind.TIMEOUT, FailureKind.CRASH):
            # With no test to tell them apart, one file's timeout would excuse another's.
            masked = f"{self.file}: {masked}"[:MAX_SIGNATURE_LENGTH]
        was_cut = self.first is None and self.error.endswith("...")  # by pytest, to fit its summary line
        only_died = self.rule == PROCESS_DIED_RULE and kind is not FailureKind.TIMEOUT
        failure = failure_at(
            self.place,
            kind or kind_of_test_error(self.error, rules),
            masked,
            rule=self.declared_by or self.rule,
            first=self.first,
            test=test,
            error=self.error,
            generic=self.is_guess or was_cut or names_no_cause(self.error, test, rules, is_exit_code=only_died),
            reproduce=self.reproduce,
        )
        return replace(failure, target=self.target) if self.target else failure


def names_no_cause(error: str, test: str | None, rules: RuleSet, *, is_exit_code: bool = False) -> bool:
    """Return whether an error is missing or only says that a process ended.

    A fault signal inside a known test is that test's symptom. A kill or an exit code could be anything.
    """
    if not error:
        return True
    if not is_exit_code and not is_exit(error, rules):
        return False
    rule = rules.match(error)
    is_fault = (rule is not None and rule.name in FAULT_RULES) or any(name in error for name in FAULT_SIGNALS)
    return not (test and is_fault)


def reach_for(count: int) -> int:
    """Return how much context to keep around the failure that has `count` before it, so that memory is bounded."""
    return REACH_BYTES if count < MAX_FULL_EXCERPTS else KB
