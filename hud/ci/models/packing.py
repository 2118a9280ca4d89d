"""The bytes in which test results are stored. Like bytes are kept together, which is what compresses."""

import hashlib
import struct
import threading
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import sub

import zstandard

from ingest.records.results import Outcome

MAX_HALF_FLOAT = 65_504.0
RAN = bytes(outcome >= Outcome.PASSED for outcome in range(256))
"""Translates outcomes into whether each test ran."""


class _Contexts(threading.local):
    """Making one takes longer than using it on a small pack, and threads cannot share one."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor()
        self.decompressor = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def compress(raw: bytes) -> bytes:
    return _contexts.compressor.compress(raw)


def decompress(packed: bytes | memoryview) -> bytes:
    return _contexts.decompressor.decompress(packed)


def pack_ids(ids: Sequence[int]) -> bytes:
    return compress(struct.pack(f"<{len(ids)}q", *map(sub, ids, (0, *ids))))


def unpack_ids(packed: bytes | memoryview) -> list[int]:
    raw = decompress(packed)
    return list(accumulate(struct.unpack(f"<{len(raw) // 8}q", raw)))


def pack_results(outcomes: bytes, seconds: Sequence[float]) -> bytes:
    """A status byte and a 16-bit duration for each test: three significant digits, and 18 hours at most."""
    clamped = [MAX_HALF_FLOAT if value > MAX_HALF_FLOAT else 0.0 if value < 0 else value for value in seconds]
    halves = struct.pack(f"<{len(clamped)}e", *clamped)
    return compress(outcomes + halves[1::2] + halves[0::2])


def ran_digest(outcomes: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(outcomes.translate(RAN), digest_size=8).digest(), "big", signed=True)


def unpack_outcomes(packed: bytes | memoryview) -> bytes:
    raw = decompress(packed)
    return raw[: len(raw) // 3]


def unpack_results(packed: bytes | memoryview) -> tuple[bytes, Sequence[float]]:
    raw = decompress(packed)
    count = len(raw) // 3
    halves = bytearray(2 * count)
    halves[1::2], halves[0::2] = raw[count : 2 * count], raw[2 * count :]
    return raw[:count], struct.unpack(f"<{count}e", halves)


def pick_results(packed: bytes | memoryview, places: Iterable[int]) -> list[tuple[int, float]]:
    """The outcome and duration of the tests at these places in the list."""
    raw = decompress(packed)
    count = len(raw) // 3
    return [(raw[at], struct.unpack("<e", bytes((raw[2 * count + at], raw[count + at])))[0]) for at in places]
