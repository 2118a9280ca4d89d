"""Packs test results into bytes. Similar bytes are put next to each other, which is what compresses."""

import hashlib
import itertools
import struct
import threading
from collections.abc import Iterable, Sequence
from operator import sub

import zstandard

from ingest.records.results import Outcome

MAX_HALF_FLOAT = 65_504.0
RAN = bytes(outcome >= Outcome.PASSED for outcome in range(256))
"""Translates outcomes into whether each test ran."""
SKIPPED = bytes(not ran for ran in RAN)


class _Contexts(threading.local):
    """Each thread's zstandard contexts. Making one takes longer than using it on a small pack."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor()
        self.decompressor = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def compress(raw: bytes) -> bytes:
    """Compress with zstandard."""
    return _contexts.compressor.compress(raw)


def decompress(packed: bytes | memoryview) -> bytes:
    """Decompress what `compress` returned."""
    return _contexts.decompressor.decompress(packed)


def pack_ids(ids: Sequence[int]) -> bytes:
    """Pack ids as the differences between neighbours, which are mostly 1."""
    differences = map(sub, ids, (0, *ids))
    return compress(struct.pack(f"<{len(ids)}q", *differences))


def unpack_ids(packed: bytes | memoryview) -> list[int]:
    """Return the ids that `pack_ids` was given."""
    raw = decompress(packed)
    return list(itertools.accumulate(struct.unpack(f"<{len(raw) // 8}q", raw)))


def pack_results(outcomes: bytes, seconds: Sequence[float]) -> bytes:
    """Pack every outcome byte, then every duration's high byte, then every duration's low byte.

    A duration is a 16-bit float: three significant digits, and 18 hours at most.
    """
    # Written without min() and max(), which are several times slower over millions of tests.
    clamped = [MAX_HALF_FLOAT if value > MAX_HALF_FLOAT else 0.0 if value < 0 else value for value in seconds]
    halves = struct.pack(f"<{len(clamped)}e", *clamped)
    return compress(outcomes + halves[1::2] + halves[0::2])


def pack_reasons(reason_ids: Sequence[int]) -> bytes | None:
    """Pack the id of each skipped test's reason, with 0 for none. Return None if no test has one."""
    return compress(struct.pack(f"<{len(reason_ids)}I", *reason_ids)) if any(reason_ids) else None


def unpack_reasons(outcomes: bytes, packed: bytes | memoryview | None) -> dict[int, int]:
    """Return the reason's id for each skipped test, or 0 for none, by the test's index in the list."""
    indexes = skipped_indexes(outcomes)
    if not packed:
        return dict.fromkeys(indexes, 0)
    return dict(zip(indexes, unpack_reason_ids(packed), strict=True))


def unpack_reason_ids(packed: bytes | memoryview | None) -> tuple[int, ...]:
    """Return the ids that `pack_reasons` was given, or none if they were all 0."""
    raw = decompress(packed) if packed else b""
    return struct.unpack(f"<{len(raw) // 4}I", raw)


def skipped_indexes(outcomes: bytes) -> list[int]:
    """Return the indexes of the tests that did not run."""
    return list(itertools.compress(range(len(outcomes)), outcomes.translate(SKIPPED)))


def ran_digest(outcomes: bytes) -> int:
    """Return a 64-bit hash of which tests ran, however they ended."""
    return int.from_bytes(hashlib.blake2b(outcomes.translate(RAN), digest_size=8).digest(), "big", signed=True)


def unpack_outcomes(packed: bytes | memoryview) -> bytes:
    """Return the outcome bytes of packed results."""
    raw = decompress(packed)
    return raw[: len(raw) // 3]


def unpack_results(packed: bytes | memoryview) -> tuple[bytes, Sequence[float]]:
    """Return the outcome bytes and the durations of packed results."""
    raw = decompress(packed)
    count = len(raw) // 3
    halves = bytearray(2 * count)
    halves[1::2] = raw[count : 2 * count]
    halves[0::2] = raw[2 * count :]
    return raw[:count], struct.unpack(f"<{count}e", halves)


def pick_results(packed: bytes | memoryview, places: Iterable[int]) -> list[tuple[int, float]]:
    """Return the outcome and duration of the tests at these indexes in the list."""
    raw = decompress(packed)
    count = len(raw) // 3
    results = []
    for index in places:
        high_byte = raw[count + index]
        low_byte = raw[2 * count + index]
        (seconds,) = struct.unpack("<e", bytes((low_byte, high_byte)))
        results.append((raw[index], seconds))
    return results
