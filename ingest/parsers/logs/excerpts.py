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
    below = _lines_below(place, MAX_EXCERPT_LINES - 1)
    above = _lines_above(place, first, max(LINES_ABOVE, MAX_EXCERPT_LINES - 1 - len(below)))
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


def _lines_above(place: Place, first: int | None, wanted: int) -> list[str]:
    """Return the excerpt's lines above the failure, from line `first` if that is known.

    Otherwise take `wanted` lines, or more to include a traceback, but none from an earlier step.
    """
    max_lines = MAX_EXCERPT_LINES - 1 - LINES_BELOW
    if first is not None:
        return place.before(min(max_lines, place.number - first))
    lines = place.before(max_lines)
    indented = 0
    while indented < len(lines) and lines[-1 - indented].startswith("  "):
        indented += 1
    has_header = 0 < indented < len(lines) and lines[-1 - indented].startswith("Traceback")
    # If every line is indented, the traceback's header is further up than an excerpt reaches.
    traceback_length = indented + 1 if has_header or indented == max_lines else 0
    lines = lines[-max(wanted, traceback_length) :]
    step_starts = [index for index, line in enumerate(lines) if line.startswith(STEP_START)]
    return lines[step_starts[-1] :] if step_starts else lines


def _lines_below(place: Place, max_lines: int) -> list[str]:
    """Return the excerpt's lines below the failure, up to the end of its step."""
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
