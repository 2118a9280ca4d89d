"""The results of `hud doctor`'s checks."""

from dataclasses import dataclass
from enum import StrEnum

from ingest.errors import first_line


class CheckState(StrEnum):
    """How a check ended."""

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class CheckResult:
    """What a check found, and how to fix it."""

    state: CheckState
    text: str
    remedy: str = ""


def ok(text: str) -> CheckResult:
    """Report that all is well."""
    return CheckResult(CheckState.OK, text)


def warning(text: str, remedy: str) -> CheckResult:
    """Report something to attend to, which does not fail the command."""
    return CheckResult(CheckState.WARNING, text, remedy)


def failed(text: str, remedy: str) -> CheckResult:
    """Report a fault, which fails the command."""
    return CheckResult(CheckState.FAILED, text, remedy)


def cause_of(error: Exception) -> str:
    """Return an error's first line, to quote within a sentence."""
    return first_line(error).rstrip(".")
