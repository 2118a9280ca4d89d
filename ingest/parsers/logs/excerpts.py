"""Chooses the lines that a person should read around a failure."""

import re

from ingest.parsers.junit_ids import MAX_ID_BYTES
from ingest.parsers.logs.places import Place
from ingest.records.failures import Failure, FailureKind

MAX_EXCERPT_LINES = 50
LINES_ABOVE = 14
LINES_BELOW = 10
"""The least that is shown below a line, however long the traceback above it."""
MAX_LINE_LENGTH = 500
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
STEP_START = "##[group]Run "
STEP_END = ("##[error]Process completed", 'The command "')


def printable(text: str, longest: int = MAX_LINE_LENGTH) -> str:
    """Cut a text, and remove what is unsafe to store or to print on a terminal."""
    return UNPRINTABLE.sub("", text if len(text) <= longest else text[: longest - 1] + "…")


def quote(lines: list[str]) -> str:
    """Join lines into an excerpt that is safe to store and to print."""
    text = "\n".join([line if len(line) <= MAX_LINE_LENGTH else line[: MAX_LINE_LENGTH - 1] + "…" for line in lines])
    return text if text.replace("\n", "").isprintable() else UNPRINTABLE.sub("", text)


def failure_at(
    place: Place,
    kind: FailureKind,
    signature: str,
    *,
    rule: str,
    first: int | None = None,
    test: str | None = None,
    error: str = "",
    generic: bool = False,
    reproduce: str = "",
) -> Failure:
    """Return the failure on a line. `first` is the line where its report starts, if that is known."""
    text = place.text
    below = _below(place, MAX_EXCERPT_LINES - 1)
    above = _above(place, first, max(LINES_ABOVE, MAX_EXCERPT_LINES - 1 - len(below)))
    del below[MAX_EXCERPT_LINES - 1 - len(above) :]
    return Failure(
        text=printable(text.removeprefix("##[error]").strip()),
        kind=kind,
        signature=signature,
        test=printable(test, MAX_ID_BYTES) if test else None,
        line=place.number,
        excerpt=(place.number - len(above), place.number + len(below)),
        excerpt_text=quote([*above, text, *below]),
        error=printable(error),
        generic=generic or not signature,
        rule=rule,
        reproduce=printable(reproduce, 2000),
    )


def _above(place: Place, first: int | None, wanted: int) -> list[str]:
    max_lines = MAX_EXCERPT_LINES - 1 - LINES_BELOW
    if first is not None:
        return place.before(min(max_lines, place.number - first))
    lines = place.before(max_lines)
    count = 0
    while count < len(lines) and lines[-1 - count].startswith("  "):
        count += 1
    is_traceback = 0 < count < len(lines) and lines[-1 - count].startswith("Traceback")
    lines = lines[-max(wanted, count + 1 if is_traceback or count == max_lines else 0) :]
    starts = [index for index, line in enumerate(lines) if line.startswith(STEP_START)]
    return lines[starts[-1] :] if starts else lines


def _below(place: Place, max_lines: int) -> list[str]:
    if place.text.startswith(STEP_END):
        return []
    lines = place.after(max_lines)
    for index, line in enumerate(lines):
        if line.startswith((STEP_START, *STEP_END)):
            del lines[index + line.startswith(STEP_END) :]
            break
    while lines and not lines[-1].strip():
        lines.pop()
    return lines
