"""Decides a headline's mark from the marks of the rows below it, so that it is never greener than they are."""

from collections.abc import Iterable

FAILED = "failed"
WARNING = "warning"
PENDING = "running"
PASSED = "passed"
ABSENT = "absent"
ROW_MARKS = {
    FAILED: {FAILED, "new", "unknown", "broken_trunk", "broken", "suspect"},
    WARNING: {
        WARNING,
        "flaky",
        "unsteady",
        "infra",
        "unstable",
        "host_specific",
        "missing",
        "silent",
        "slow",
        "drained",
        "burn_in",
    },
    PENDING: {PENDING, "queued"},
    PASSED: {PASSED, "rerun", "retried", "healthy", "recovered"},
}
"""The marks of rows that give each mark of a headline, the worst first. Others, like `skipped`, say nothing."""


def headline_mark(row_marks: Iterable[str]) -> str:
    """Return the mark for the worst of the rows, or `absent` if none has a result."""
    present = set(row_marks)
    return next((mark for mark, rows in ROW_MARKS.items() if rows & present), ABSENT)
