"""Removes the colour codes and control characters that test runners leave in XML, which forbids them."""

import re
from collections.abc import Iterable, Iterator

CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\r"))
ESCAPE = rb"(?:\x1b|&\#0*27;|&\#x0*1b;)"
COLOUR_CODE = re.compile(ESCAPE + rb"\[[0-9;]{0,20}[mK]", re.IGNORECASE)
ANY_ESCAPE = re.compile(rb"&#(?:0*27|x0*1[bB]);")
# Any reference but the common ones to a tab, line break, quote or apostrophe.
UNUSUAL_REFERENCE = re.compile(rb"&#(?!(?:9|1[03]|3[49]|x0?[9AD]);)(?:x([0-9a-fA-F]{1,8})|([0-9]{1,8}));")
NONCHARACTER = re.compile(rb"\xef\xbf[\xbe\xbf]")  # U+FFFE and U+FFFF
UNFINISHED_CODE = re.compile(
    rb"(?:" + ESCAPE + rb"(?:\[[0-9;]*)?|&(?:#x?[0-9a-f]*)?|\xef\xbf?)\Z",
    re.IGNORECASE,
)
MAX_CODE_BYTES = 40


def repaired_xml(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the bytes without any character that XML forbids. Line numbers are kept."""
    held = b""
    for chunk in chunks:
        piece = held + chunk
        unfinished = UNFINISHED_CODE.search(piece, max(0, len(piece) - MAX_CODE_BYTES))
        held = unfinished[0] if unfinished else b""
        yield _without_controls(piece[: len(piece) - len(held)])
    yield _without_controls(held)


def _without_controls(piece: bytes) -> bytes:
    has_references = b"#" in piece
    if b"\x1b" in piece or (has_references and ANY_ESCAPE.search(piece)):
        piece = COLOUR_CODE.sub(b"", piece)
    if b"\xef" in piece:
        piece = NONCHARACTER.sub(b"", piece)
    piece = piece.translate(None, CONTROL_BYTES)
    return UNUSUAL_REFERENCE.sub(_legal_reference, piece) if has_references else piece


def _legal_reference(reference: re.Match[bytes]) -> bytes:
    hexadecimal, decimal = reference.groups()
    code = int(hexadecimal, 16) if hexadecimal else int(decimal)
    legal = code in (9, 10, 13) or 0x20 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or 0xFFFF < code <= 0x10FFFF
    return reference[0] if legal else b""
