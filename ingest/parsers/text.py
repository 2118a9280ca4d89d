"""Turns a file, however it was saved, into UTF-8."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import IO

from ingest.errors import UnreadableError
from ingest.limits import MB, limit_chunks

GZIP_MAGIC = b"\x1f\x8b"
MIN_HEAD_BYTES = 512


def utf8_chunks(stream: IO[bytes], name: str, max_bytes: int, chunk_bytes: int = MB) -> Iterator[bytes]:
    """Yield the text in pieces, unpacked from gzip, recoded from UTF-16 or UTF-32, and without a leading BOM.

    Other bytes pass through unchecked, and a piece may end in mid-line. A damaged gzip file raises
    UnreadableError after yielding what could be read. `name` says what the input is, for messages.
    """
    _, chunks = open_text(stream, name, max_bytes, chunk_bytes)
    yield from chunks


def open_text(stream: IO[bytes], name: str, max_bytes: int, chunk_bytes: int = MB) -> tuple[str, Iterator[bytes]]:
    """Return the codec that the file was saved in, and its pieces as `utf8_chunks` yields them."""
    rest = limit_chunks(_unpacked(stream, name, chunk_bytes), name, max_bytes)
    head = next(rest, b"")
    codec = json.detect_encoding(head)
    if codec.startswith("utf-8"):
        return codec, chain([head.removeprefix(codecs.BOM_UTF8)], rest)
    return codec, map(str.encode, codecs.iterdecode(chain([head], rest), codec, errors="replace"))


def storable(text: str) -> str:
    """Remove NUL and replace lone surrogates, which PostgreSQL and UTF-8 refuse."""
    return text.replace("\0", "").encode(errors="replace").decode()


def _unpacked(stream: IO[bytes], name: str, chunk_bytes: int) -> Iterator[bytes]:
    head = stream.read(max(chunk_bytes, MIN_HEAD_BYTES))
    if not head.startswith(GZIP_MAGIC):
        while head:
            yield head
            head = stream.read(chunk_bytes)
        return
    unpacker = gzip.GzipFile(fileobj=_Rejoined(head, stream))
    pending = bytearray()
    try:
        # read1, because read drops what it had unpacked when it meets damage.
        while piece := unpacker.read1(chunk_bytes):
            pending += piece
            if len(pending) >= max(chunk_bytes, MIN_HEAD_BYTES):
                yield bytes(pending)
                pending.clear()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        yield bytes(pending)
        raise UnreadableError(f"{name} is a damaged or cut-off gzip file") from error
    yield bytes(pending)


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def read(self, size: int = -1) -> bytes:
        return self._head.read(size) or self._rest.read(size)
