"""Reads a stored log: zstandard chunks, any of which can be unpacked alone."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, cast

import zstandard
from django.conf import settings
from django.core.files.storage import default_storage

from hud.ci.models import JobLog
from ingest.limits import MB


@contextmanager
def open_log(log: JobLog, offset: int = 0) -> Iterator[IO[bytes]]:
    """Open the log's UTF-8 text, from the chunk at `offset` on."""
    with default_storage.open(log.stored_as) as file:
        file.seek(offset)
        yield cast(IO[bytes], zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))


def blocks_from(log: JobLog, first: int) -> Iterator[tuple[int, bytes]]:
    """Yield blocks of whole lines, each with its first line's number. The first may start before line `first`."""
    line_ends = [count for _, count in log.chunks]
    offset, lines_before = log.chunks[max(bisect_left(line_ends, first - 1) - 1, 0)]
    max_bytes = settings.HUD_LIMITS.log_line_bytes
    pending = b""
    with open_log(log, offset) as stream:
        while block := stream.read(MB):
            whole, newline, rest = (pending + block).rpartition(b"\n")
            pending = rest[: max_bytes + 1]
            if newline:
                yield lines_before + 1, whole
                lines_before += whole.count(b"\n") + 1
    if pending:
        yield lines_before + 1, pending


def read_lines(log: JobLog, first: int, count: int) -> list[tuple[int, str]]:
    """Return up to `count` lines from line `first` on, each with its number."""
    return [(number, _text(line)) for number, line in islice(_lines_from(log, first), count)]


def _lines_from(log: JobLog, first: int) -> Iterator[tuple[int, bytes]]:
    """Yield each line with its number, from line `first` on."""
    for start, block in blocks_from(log, first):
        for number, line in enumerate(block.split(b"\n"), start):
            if number >= first:
                yield number, line


def find_lines(log: JobLog, phrase: str, most: int) -> list[tuple[int, str]]:
    """Return the first `most` lines that contain the phrase, with their numbers, ignoring ASCII case."""
    needle = phrase.encode().lower()
    matches: list[tuple[int, str]] = []
    for number, block in blocks_from(log, 1):
        lowered = block.lower()
        counted = 0
        while (hit := lowered.find(needle, counted)) >= 0:
            start = block.rfind(b"\n", 0, hit) + 1
            end = block.find(b"\n", hit)
            number += block.count(b"\n", counted, start)
            matches.append((number, _text(block[start:] if end < 0 else block[start:end])))
            if len(matches) == most:
                return matches
            if end < 0:
                break
            number = number + 1
            counted = end + 1
    return matches


def _text(line: bytes) -> str:
    """Decode a line, cutting one that is too long."""
    max_bytes = settings.HUD_LIMITS.log_line_bytes
    text = line[:max_bytes].decode(errors="replace").rstrip("\r")
    return f"{text} …" if len(line) > max_bytes else text
