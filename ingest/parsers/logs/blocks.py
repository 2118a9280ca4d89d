"""Cuts a log into blocks of clean text, keeping its line numbers."""

from collections.abc import Iterator
from itertools import chain
from typing import IO

from ingest.errors import LimitError, UnreadableError
from ingest.limits import KB, MB, Limits
from ingest.parsers.logs.cleaning import CleanText, NeedsPrefix, clean_lines
from ingest.parsers.logs.places import Block
from ingest.parsers.text import open_text

BLOCK_BYTES = MB
MARGIN_BYTES = Block.MARGIN_BYTES
PIECE_BYTES = 48 * KB
"""Pieces this small stay in the CPU's cache while they are cleaned, and most skip the passes for colours."""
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
        before = b""
        number = 1
        offset = 0
        sources: dict[int, int] = {}
        for body, after in self._groups():
            end = len(before) + sum(len(piece.text) for piece in body)
            known_numbers = []
            start = len(before)
            first_number = number
            for piece in (*body, *after):
                sources |= _shifted(piece.sources, start)
                if start < end:
                    known_numbers.append((start, number))
                    number += piece.line_count
                start += len(piece.text)
            text = b"".join([before, *(piece.text for piece in (*body, *after))])
            block = Block(text, len(before), end, first_number, offset, sources, known_numbers)
            yield block
            if not after:
                return
            margin_start = block.line_start(max(0, end - MARGIN_BYTES))
            before = block.text[margin_start:end]
            offset += margin_start
            sources = _shifted(sources, -margin_start)
            block.retire()

    def _groups(self) -> Iterator[tuple[list[CleanText], list[CleanText]]]:
        """Yield the clean pieces of each block, with those of the margin after it."""
        body: list[CleanText] = []
        after: list[CleanText] = []
        body_size = 0
        after_size = 0
        for lines in self._whole_lines():
            piece = clean_lines(lines, self._limits.log_line_bytes, self._needs_prefix)
            if body_size < BLOCK_BYTES:
                body.append(piece)
                body_size += len(piece.text)
                continue
            after.append(piece)
            after_size += len(piece.text)
            if after_size >= min(MARGIN_BYTES, BLOCK_BYTES):
                yield body, after
                body = after
                body_size = after_size
                after = []
                after_size = 0
        if body:
            yield body + after, []

    def _whole_lines(self) -> Iterator[bytes]:
        """Yield pieces that end with a newline."""
        pending = b""
        for chunk in self._chunks():
            end = chunk.rfind(b"\n") + 1
            if end:
                yield b"".join((pending, memoryview(chunk)[:end]))
                pending = chunk[end:]
            elif len(pending) <= BLOCK_BYTES:
                # The rest of a longer line would be cut off anyway.
                pending += chunk
        if pending:
            yield pending + b"\n"

    def _chunks(self) -> Iterator[bytes]:
        try:
            self.codec, chunks = open_text(self._stream, "The log", self._limits.log_bytes, PIECE_BYTES)
            head = _read_head(chunks)
            if _is_binary(head):
                self.note = "The file is binary, not a text log."
                return
            if head.find(b"\n") in (-1, len(head) - 1) and head.count(b"\r") > 1:
                self.note = "Lines end in a bare carriage return, and are numbered that way."
            for chunk in chain([head], chunks):
                yield chunk.replace(b"\r", b"\n") if self.note else chunk
        except LimitError:
            raise
        except UnreadableError as error:
            self.note = f"{error}."


def _read_head(chunks: Iterator[bytes]) -> bytes:
    """Read past the first newline, or a block's worth if there is none."""
    head = b""
    for chunk in chunks:
        head += chunk
        if b"\n" in head[:-1] or len(head) >= BLOCK_BYTES:
            break
    return head


def _shifted(sources: dict[int, int], distance: int) -> dict[int, int]:
    return {start + distance: source for start, source in sources.items() if start + distance >= 0}


def _is_binary(head: bytes) -> bool:
    # Runs of NUL are left out of the count, since a text log that was being written at a crash can hold them.
    sample = head[:SNIFF_BYTES].replace(b"\0\0", b"")
    if not sample:
        return bool(head) and not head.strip(b"\0")
    return len(sample) - len(sample.translate(None, CONTROL_BYTES)) > len(sample) / 25
