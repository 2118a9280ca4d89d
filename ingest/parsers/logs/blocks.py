"""Cuts a log into blocks of clean text, keeping its line numbers."""

from collections.abc import Iterator
from itertools import chain
from typing import IO

from ingest.errors import LimitError, UnreadableError
from ingest.limits import KB, MB, Limits
from ingest.parsers.logs.cleaning import NeedsPrefix, clean_lines
from ingest.parsers.logs.places import Block
from ingest.parsers.text import open_text

BLOCK_BYTES = MB
MARGIN_BYTES = Block.MARGIN_BYTES
SNIFF_BYTES = 8 * KB
CONTROL_BYTES = bytes(set(range(32)) - set(b"\a\b\t\n\f\r\x1b"))


class BlockReader:
    """Yields a log's blocks. Iterate once; afterwards `note` says what could not be read."""

    def __init__(self, stream: IO[bytes], limits: Limits, needs_prefix: NeedsPrefix | None = None) -> None:
        self._stream = stream
        self._limits = limits
        self._needs_prefix = needs_prefix
        self.note = ""
        self.codec = "utf-8"

    def __iter__(self) -> Iterator[Block]:
        pieces = (clean_lines(lines, self._limits.log_line_bytes, self._needs_prefix) for lines in self._whole_lines())
        before = b""
        number = 1
        offset = 0
        sources: dict[int, int] = {}
        body = next(pieces, None)
        while body is not None:
            following = next(pieces, None)
            after = following.text[: following.text.rfind(b"\n", 0, MARGIN_BYTES) + 1] if following else b""
            end = len(before) + len(body.text)
            sources |= _shifted(body.sources, len(before))
            if following:
                sources |= _shifted(following.sources, end)
            text = b"".join((before, body.text, after))
            known_numbers = [(len(before) + start, number + count) for start, count in body.lines_before]
            block = Block(text, len(before), end, number, offset, sources, known_numbers)
            yield block
            if following is None:
                return
            number += body.line_count
            margin_start = block.line_start(max(0, end - MARGIN_BYTES))
            before = block.text[margin_start:end]
            offset += margin_start
            sources = _shifted(sources, -margin_start)
            block.retire()
            body = following

    def _whole_lines(self) -> Iterator[bytes]:
        """Yield pieces that end with a newline. All but the last are big enough to be a margin."""
        pending = b""
        overlong = False
        for chunk in self._chunks():
            if overlong:
                newline = chunk.find(b"\n")
                if newline < 0:
                    continue
                chunk = chunk[newline:]
                overlong = False
            end = chunk.rfind(b"\n") + 1
            if end and len(pending) + len(chunk) >= BLOCK_BYTES:
                yield b"".join((pending, memoryview(chunk)[:end]))
                pending = chunk[end:]
            else:
                pending += chunk
            overlong = not end and len(pending) - pending.rfind(b"\n") > BLOCK_BYTES
        if pending:
            yield pending if pending.endswith(b"\n") else pending + b"\n"

    def _chunks(self) -> Iterator[bytes]:
        try:
            self.codec, chunks = open_text(self._stream, "The log", self._limits.log_bytes, BLOCK_BYTES)
            head = next(chunks, b"")
            if _is_binary(head):
                self.note = "The file is binary, not a text log."
                return
            if head.find(b"\n") in (-1, len(head) - 1) and head.count(b"\r") > 1:
                self.note = "Its lines end in a carriage return alone, and are numbered by that."
            for chunk in chain([head], chunks):
                yield chunk.replace(b"\r", b"\n") if self.note else chunk
        except LimitError:
            raise
        except UnreadableError as error:
            self.note = f"{error}."


def _shifted(sources: dict[int, int], distance: int) -> dict[int, int]:
    return {start + distance: source for start, source in sources.items() if start + distance >= 0}


def _is_binary(head: bytes) -> bool:
    # Runs of NUL are left out of the count, since a text log that was being written at a crash can hold them.
    sample = head[:SNIFF_BYTES].replace(b"\0\0", b"")
    if not sample:
        return bool(head) and not head.strip(b"\0")
    return len(sample) - len(sample.translate(None, CONTROL_BYTES)) > len(sample) / 25
