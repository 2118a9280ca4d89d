"""Turns raw log lines into what a terminal would show, without timestamps or the prefixes that launchers add."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from ingest.limits import KB
from ingest.parsers.logs.patterns import Finder

SAMPLE_BYTES = 4 * KB

# Each pattern is bounded, or starts with a literal and stops at the next such literal, so all are linear.
STAMP = rb"\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d[.\d]{0,10}+Z"
ANY_STAMP = re.compile(rb"T\d\d:\d\d:\d\d[.\d]{0,10}+Z")
GITHUB_STAMP = re.compile(rb"(?P<date>\d\d\d\d-\d\d-\d\d)T\d\d:\d\d:\d\d\.\d{7}Z\s")
# GitHub's or Jenkins's timestamp, after the job and step that `gh run view --log` adds.
LINE_PREFIX = re.compile(rb"(?:\[|[^\t\n]{1,200}+\t[^\t\n]{0,200}+\t)??" + STAMP + rb"\]? ?")
CARET_ESCAPE = re.compile(rb"\^\[\[(?=[\d;]{0,32}+[mK])")  # how `gh run view --log` spells a colour
ECHOED_SCRIPT = re.compile(rb"\x1b\[36;1m(?<=[Z\]] .{7})([^\n\x1b]*+)\x1b\[0m(?=[ \r]*+\n)")
# Colours and cursor moves; titles, links and Buildkite's timestamps; character sets; anything else.
ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*+[@-~]|[\]_][^\a\x1b\n]*+(?:\a|\x1b\\)|[()][A-Z0-9]|[=>78M]|)")

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
CLOCK = rb"\d\d:\d\d:\d\d(?:[.,]\d{1,9}+)?"
# These labels are part of what the line says, and rules look for them.
NOT_A_LABEL = rb"(?i:error|warn|warning|info|debug|trace|notice|fatal|fail|failed|test|pipeline|command|x|gw\d++)\]"
PROCESS_PREFIX = re.compile(
    rb"""(?:(?:
        \d{1,5}+:                                                    # ctest -V, srun -l
      | (?:\d{4}-\d\d-\d\d\ )?CLOCK                                  # Jenkins's Timestamper, ts
      | MONTH\ [\ \d]\d\ CLOCK
      | \[(?:\d{4}-\d\d-\d\d[T\ ])?CLOCK Z?(?:\ [A-Z]{2}\d{1,3}+){0,4}+\]  # with SGLang's ranks
      | \[(?!NOT_A_LABEL)[A-Za-z][\w.+-]{0,60}+(?:\ (?:configure|build|install))?\]  # a subproject
      | \([\w:.-]{1,80}+\ pid=\d++(?:,\ ip=[\d.]++)?\)               # Ray's and vLLM's workers
      | ERROR\ \d\d-\d\d\ CLOCK\ \[?[\w./]{1,80}+:\d++\]             # vLLM's logger
      | E\d{4}\ CLOCK\ ++\d++\ [\w./]{1,120}\.py:\d++\]              # PyTorch's logger
      | \#\d{1,4}+\ \d{1,6}+\.\d{1,3}+                               # BuildKit's stage and clock
    )(?:\ |(?=\n))
      | \[(?:rank|default)\d{1,5}+\]:\ ?                             # torch.distributed, torchrun --tee
      | \[\d{1,5}+,\d{1,5}+\]<std(?:out|err)>:\ ?                    # mpirun --tag-output
    ){1,6}+""".replace(b"MONTH", f"(?:{'|'.join(MONTHS)})".encode())
    .replace(b"CLOCK", CLOCK)
    .replace(b"NOT_A_LABEL", NOT_A_LABEL),
    re.VERBOSE,
)
TEST_NUMBER = re.compile(rb"(?:.*? )??(\d{1,5}):(?: |$)")
PREFIX_STARTS = (
    *(rf"\n{digit}\d{{0,4}}:" for digit in range(10)),
    *(rf"\n\[{digit}\d{{0,4}}(?:[-:]|,\d+\])" for digit in range(10)),
    *(rf"\n{month} " for month in MONTHS),
    r"\n20\d\d-\d\d-\d\d \d",
    r"\n\[[A-Za-z]",
    r"\n\([\w:.-]{1,80} pid=",
    r"\nE\d",
    r"\nERROR \d",
    r"\n#\d",
)
"""How each of those prefixes begins, spelled out so that Hyperscan has plain text to look for.

Trying the pattern on every line would take a tenth of all the time.
"""

NeedsPrefix = Callable[[bytes, bytes], bool]
"""Given a line with its prefix and without, says whether to leave the prefix on."""


class CleanText(NamedTuple):
    """Whole lines, cleaned."""

    text: bytes | memoryview
    line_count: int
    sources: dict[int, int]
    """For each line that `ctest -V` printed, by its offset in `text`, the number of the test."""


def clean(lines: bytes, longest: int) -> bytes:
    """Return whole lines as a terminal would show them, without prefixes or trailing space, cut at `longest` bytes."""
    return bytes(clean_lines(lines, longest).text)


def clean_lines(text: bytes, max_line_bytes: int, needs_prefix: NeedsPrefix | None = None) -> CleanText:
    """Clean whole lines, keeping their number, and note which test of a ctest run printed each."""
    lines = _as_displayed(_without_escapes(text))
    joined = _cut(b"\n".join([b"", *lines, b""]), max_line_bytes)
    parts: list[memoryview] = []
    sources: dict[int, int] = {}
    size = 0
    for part, source in _parts_without_prefixes(joined, needs_prefix):
        if source is not None:
            sources[size] = source
        parts.append(part)
        size += len(part)
    return CleanText(parts[0] if len(parts) == 1 else b"".join(parts), len(lines), sources)


def _without_escapes(text: bytes) -> bytes:
    if _contains(text, codecs.BOM_UTF8):
        text = text.replace(codecs.BOM_UTF8, b"")
    if _contains(text, b"^[["):
        text = CARET_ESCAPE.sub(b"\x1b[", text)
    if b"\x1b" not in text:
        return text
    # The passes are slow, so they skip what lies outside the first and last escapes.
    start = max(0, text.find(b"\x1b") - len(b"Z "))
    end = text.find(b"\n", text.rfind(b"\x1b")) + 1 or len(text)
    parts = ECHOED_SCRIPT.split(text[start:end])
    parts[1::2] = [b"$ " + command for command in parts[1::2]]
    middle = b"".join(parts)
    if b"\x1b" in middle:
        middle = ESCAPE.sub(b"", middle)
    return b"".join((text[:start], middle, text[end:]))


def _contains(text: bytes, sequence: bytes) -> bool:
    """Return `sequence in text`, faster when the sequence starts with a rare byte."""
    first = text.find(sequence[0])
    return first >= 0 and text.find(sequence, first, text.rfind(sequence[0]) + len(sequence)) >= 0


def _as_displayed(text: bytes) -> list[bytes]:
    """Split a text into lines without the CI service's timestamps, overwritten text or trailing space."""
    stamp = ANY_STAMP.search(text, 0, SAMPLE_BYTES) or ANY_STAMP.search(text, max(0, len(text) - SAMPLE_BYTES))
    github_stamp = stamp and GITHUB_STAMP.match(text, text.rfind(b"\n", 0, stamp.start()) + 1)
    if github_stamp:
        # GitHub's stamps have one width, and slicing is faster than a pattern.
        day_start = github_stamp["date"] + b"T"
        day_end = github_stamp["date"] + b"U"
        content = slice(github_stamp.end() - github_stamp.start(), -1)
        lines = [
            line[content].rstrip() if day_start < line < day_end else _without_stamp(line) for line in io.BytesIO(text)
        ]
    else:
        lines = list(map(_without_stamp if stamp else bytes.rstrip, io.BytesIO(text)))
    return [line.rpartition(b"\r")[2] for line in lines] if b"\r" in text else lines


def _without_stamp(line: bytes) -> bytes:
    stamp = LINE_PREFIX.match(line)
    return (line[stamp.end() :] if stamp else line).rstrip()


def _parts_without_prefixes(text: bytes, needs_prefix: NeedsPrefix | None) -> Iterator[tuple[memoryview, int | None]]:
    """Yield the parts between prefixes, each with the ctest number before it. `text` starts with a newline."""
    view = memoryview(text)
    part_start = 1
    source = None
    for end, _ in _prefix_finder().find(text):
        line_start = text.rfind(b"\n", 0, end) + 1
        prefix = PROCESS_PREFIX.match(text, line_start)
        if prefix is None:
            continue
        line_end = text.find(b"\n", line_start) if needs_prefix else 0
        if needs_prefix and needs_prefix(text[line_start:line_end], text[prefix.end() : line_end]):
            continue
        yield view[part_start:line_start], source
        part_start = prefix.end()
        number = TEST_NUMBER.match(prefix[0])
        source = int(number[1]) if number else None
    yield view[part_start:], source


@cache
def _prefix_finder() -> Finder:
    return Finder(PREFIX_STARTS)


def _cut(text: bytes, max_line_bytes: int) -> bytes:
    """Cut each line that is too long."""
    kept: list[bytes] = []
    copied_to = 0
    start = 0
    while start + max_line_bytes < len(text):
        newline = text.rfind(b"\n", start, start + max_line_bytes + 1)
        if newline < 0:
            kept.append(text[copied_to : start + max_line_bytes])
            newline = text.find(b"\n", start + max_line_bytes)
            copied_to = newline
        start = newline + 1
    return b"".join([*kept, text[copied_to:]]) if kept else text
