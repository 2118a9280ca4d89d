"""The end of a job's failed step, which is the best clue where its log names no cause."""

from collections.abc import Sequence
from typing import NamedTuple

from django.core.files.storage import default_storage

from hud.ci.models import Failure, JobLog
from hud.ci.queries.stored_logs import find_lines, read_lines
from hud.dashboard.views.log_lines import LogLine, parse_line

LINES = 20
STEP_FAILED = "##[error]"


class StepEnding(NamedTuple):
    """The last lines of the failed step or, if the log marks none, of the whole log."""

    lines: list[LogLine]
    is_of_step: bool


def step_ending(log: JobLog | None, failures: Sequence[Failure]) -> StepEnding | None:
    """Return the ending, unless a failure names a cause or already shows these lines."""
    if not (log and log.stored_as and log.lines) or not all(failure.generic for failure in failures):
        return None
    if not default_storage.exists(log.stored_as):
        return None
    marked = find_lines(log, STEP_FAILED, 1)
    last = marked[0][0] if marked else log.lines
    if any(
        item.excerpt_text and (item.excerpt_first or 0) <= last - 1 <= (item.excerpt_last or 0) for item in failures
    ):
        return None
    first = max(last - LINES + 1, 1)
    return StepEnding([parse_line(*line) for line in read_lines(log, first, last - first + 1)], bool(marked))
