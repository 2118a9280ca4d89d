from dataclasses import dataclass
from enum import StrEnum

from ingest.errors import first_line


class CheckState(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class CheckResult:
    state: CheckState
    text: str
    remedy: str = ""


def ok(text: str) -> CheckResult:
    return CheckResult(CheckState.OK, text)


def warning(text: str, remedy: str) -> CheckResult:
    return CheckResult(CheckState.WARNING, text, remedy)


def failed(text: str, remedy: str) -> CheckResult:
    return CheckResult(CheckState.FAILED, text, remedy)


def cause_of(error: Exception) -> str:
    return first_line(error).rstrip(".")
