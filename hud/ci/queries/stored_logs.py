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
    """The text, as UTF-8, from the chunk at `offset` on."""
    with default_storage.open(log.stored_as) as file:
        file.seek(offset)
        yield cast(IO[bytes], zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))


def blocks_from(log: JobLog, first: int) -> Iterator[tuple[int, bytes]]:
    """Runs of whole lines, each with the number of its first line. The first run may start before line `first`."""
    line_ends = [count for _, count in log.chunks]
    offset, ended = log.chunks[max(bisect_left(line_ends, first - 1) - 1, 0)]
    longest = settings.HUD_LIMITS.log_line_bytes
    pending = b""
    with open_log(log, offset) as stream:
        while block := stream.read(MB):
            whole, newline, rest = (pending + block).rpartition(b"\n")
            pending = rest[: longest + 1]
            if newline:
                yield ended + 1, whole
                ended += whole.count(b"\n") + 1
    if pending:
        yield ended + 1, pending


def read_lines(log: JobLog, first: int, count: int) -> list[tuple[int, str]]:
    numbered = (pair for start, block in blocks_from(log, first) for pair in enumerate(block.split(b"\n"), start))
    return [(number, _text(line)) for number, line in islice((pair for pair in numbered if pair[0] >= first), count)]


def find_lines(log: JobLog, phrase: str, most: int) -> list[tuple[int, str]]:
    """The first lines that hold the phrase, in either case of its ASCII letters."""
    needle = phrase.encode().lower()
    found: list[tuple[int, str]] = []
    for number, block in blocks_from(log, 1):
        lowered = block.lower()
        counted = 0
        while (hit := lowered.find(needle, counted)) >= 0:
            start = block.rfind(b"\n", 0, hit) + 1
            end = block.find(b"\n", hit)
            number += block.count(b"\n", counted, start)
            found.append((number, _text(block[start:] if end < 0 else block[start:end])))
            if len(found) == most:
                return found
            if end < 0:
                break
            number = number + 1
            counted = end + 1
    return found


def _text(line: bytes) -> str:
    longest = settings.HUD_LIMITS.log_line_bytes
    text = line[:longest].decode(errors="replace").rstrip("\r")
    return f"{text} …" if len(line) > longest else text
