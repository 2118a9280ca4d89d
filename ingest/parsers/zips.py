"""Lists the members of a zip as streams, even when its end is missing. Nothing is extracted by name."""

import io
import mmap
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

from ingest.errors import UnreadableError
from ingest.limits import KB, MB
from ingest.parsers.allowance import SizeBudget

MEMBER_SIGNATURE = b"PK\x03\x04"
DESCRIPTOR_SIGNATURE = b"PK\x07\x08"
ENTRY_SIGNATURE = b"PK\x01\x02"
END_SIGNATURE = b"PK\x05\x06"
END64_SIGNATURE = b"PK\x06\x06"
MEMBER_HEADER = struct.Struct("<6xHH8xI4xHH")
ENCRYPTED = 0x1
SIZE_FOLLOWS_DATA = 0x8
SIZE_ELSEWHERE = 0xFFFFFFFF
# zipfile unpacks the other methods without a bound on memory.
METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# What zipfile raises for bytes that make no sense.
CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)
TAIL_BYTES = 66 * KB
PIECE_BYTES = 16 * KB
UNPACKED_BYTES = 64 * KB
LIST_BYTES_PER_MEMBER = KB

Opener = Callable[[], IO[bytes]]


class ZipMember(NamedTuple):
    """One file in a zip or folder."""

    path: str
    open: Opener
    """Valid until the next member is taken. Opening and reading raise UnreadableError."""
    size: int = 0
    """As claimed, so that too much can be refused unread. 0 if unknown."""


def is_zip(head: bytes) -> bool:
    """Say whether a file that starts with these bytes is a zip."""
    return head.startswith((MEMBER_SIGNATURE, END_SIGNATURE, END64_SIGNATURE))


def zip_members(file: IO[bytes], name: str, allowance: SizeBudget, warn: Callable[[str], None]) -> Iterator[ZipMember]:
    """Yield the files in a zip, which must be a real file. Raises UnreadableError if none can be found."""
    allowance.expect(members=_listed_members(file))
    archive = _open_intact(file)
    if archive:
        entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
        allowance.expect(len(entries), sum(entry.file_size for entry in entries))
        for entry in entries:
            yield ZipMember(entry.filename, partial(_open_entry, archive, entry), entry.file_size)
        return
    salvaged_any = False
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for member in _salvaged(data):
            salvaged_any = True
            yield member
    if not salvaged_any:
        raise UnreadableError(f"{name} is a damaged or cut-off zip with no readable file")
    warn(f"{name} is a damaged or cut-off zip, so files may be missing")


def _listed_members(file: IO[bytes]) -> int:
    """Count the entries of the central directory, which zipfile would load whatever its length."""
    tail_start = file.seek(max(0, file.seek(0, io.SEEK_END) - TAIL_BYTES))
    tail = file.read()
    end = tail.rfind(END_SIGNATURE)
    if end < 0:
        return 0
    end64 = tail.rfind(END64_SIGNATURE, max(0, end - 100), end)
    if end64 >= 0:
        end = end64
        claimed = int.from_bytes(tail[end + 32 : end + 40], "little")
        size = int.from_bytes(tail[end + 40 : end + 48], "little")
    else:
        claimed = int.from_bytes(tail[end + 10 : end + 12], "little")
        size = int.from_bytes(tail[end + 12 : end + 16], "little")
    if size > tail_start + end:
        return claimed
    file.seek(tail_start + end - size)
    counted = sum(file.read(MB).count(ENTRY_SIGNATURE) for _ in range(0, size, MB))
    # Long names take the memory of many members.
    return max(claimed, counted, size // LIST_BYTES_PER_MEMBER)


def _open_intact(file: IO[bytes]) -> zipfile.ZipFile | None:
    """Open the zip by its central directory, or return None if that is damaged."""
    file.seek(0)
    has_members = file.read(len(MEMBER_SIGNATURE)) == MEMBER_SIGNATURE
    try:
        archive = zipfile.ZipFile(file)
    except CORRUPTION_ERRORS:
        return None
    # In a cut-off zip, zipfile may find the list of a zip that is stored inside.
    first = min((entry.header_offset for entry in archive.infolist()), default=None)
    return archive if first == 0 or not has_members else None


def _refuse_unsupported(path: str, flags: int, method: int) -> None:
    if flags & ENCRYPTED:
        raise UnreadableError(f"{path} is encrypted")
    if method not in METHODS:
        raise UnreadableError(f"{path} is packed with zip method {method}; use deflate")


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    _refuse_unsupported(entry.filename, entry.flag_bits, entry.compress_type)

    def pieces() -> Iterator[bytes]:
        with archive.open(entry) as stream:
            while piece := stream.read(UNPACKED_BYTES):
                yield piece

    return _PieceStream(entry.filename, pieces())


def _salvaged(data: mmap.mmap) -> Iterator[ZipMember]:
    """Yield the members of a zip that has lost its central directory, from the header before each."""
    position = 0
    while True:
        header = data.find(MEMBER_SIGNATURE, position)
        if not 0 <= header <= len(data) - MEMBER_HEADER.size:
            return
        flags, method, size, name_length, extra_length = MEMBER_HEADER.unpack_from(data, header)
        name_start = header + MEMBER_HEADER.size
        start = name_start + name_length + extra_length
        if start > len(data):
            return
        path = data[name_start : name_start + name_length].decode(errors="replace")
        if not flags & SIZE_FOLLOWS_DATA and size != SIZE_ELSEWHERE:
            end = start + size
            position = end
        elif method == zipfile.ZIP_STORED:
            descriptor = data.find(DESCRIPTOR_SIGNATURE, start)
            end = descriptor if descriptor >= 0 else len(data)
            position = end
        else:
            # Deflated data marks its own end.
            end = len(data)
            position = start
        if not path.endswith("/"):
            yield ZipMember(path, partial(_open_salvaged, data, range(start, min(end, len(data))), path, flags, method))


def _open_salvaged(data: mmap.mmap, span: range, path: str, flags: int, method: int) -> IO[bytes]:
    _refuse_unsupported(path, flags, method)
    packed = (data[start : min(start + PIECE_BYTES, span.stop)] for start in span[::PIECE_BYTES])
    return _PieceStream(path, packed if method == zipfile.ZIP_STORED else _inflated(packed))


def _inflated(packed: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for piece in packed:
        while unpacked := inflater.decompress(piece, UNPACKED_BYTES):
            yield unpacked
            piece = inflater.unconsumed_tail
        if inflater.eof:
            return
    raise EOFError


class _PieceStream(io.BytesIO):
    """Hands over the bytes before any damage, and raises UnreadableError on the read after that."""

    def __init__(self, path: str, pieces: Iterator[bytes]) -> None:
        self._path = path
        self._pieces = pieces
        self._held = bytearray()
        self._damaged = False

    def read(self, size: int | None = -1) -> bytes:
        wanted = size if size is not None and size >= 0 else None
        try:
            while wanted is None or len(self._held) < wanted:
                piece = next(self._pieces, None)
                if piece is None:
                    break
                self._held += piece
        except CORRUPTION_ERRORS:
            self._damaged = True
        if self._damaged and not self._held:
            raise UnreadableError(f"{self._path} is damaged or cut off inside its zip")
        taken = bytes(self._held[:wanted])
        del self._held[:wanted]
        return taken
