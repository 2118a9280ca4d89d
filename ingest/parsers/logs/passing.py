"""Reads the log of a job that passed."""

from functools import cache
from typing import IO

from ingest.limits import DEFAULT_LIMITS, Limits
from ingest.parsers.logs.blocks import BlockReader
from ingest.parsers.logs.patterns import BufferScanner
from ingest.parsers.logs.places import Block
from ingest.parsers.logs.reader import LogReader
from ingest.parsers.logs.rules import builtin_rules
from ingest.parsers.logs.scorer import CAUSE_WORDS, CONVINCING, ERROR_WORDS, fingerprint, word_score
from ingest.records.failures import Explanation

MAX_FINGERPRINTS = 4000
MAX_EXAMINED = 50_000
DIGITS = b"0123456789"


def read_passing_log(stream: IO[bytes], *, limits: Limits = DEFAULT_LIMITS) -> tuple[Explanation, frozenset[int]]:
    """Return the environment and flaky tests, and the fingerprints of lines that only look like errors."""
    blocks = BlockReader(stream, limits)
    reader = LogReader(builtin_rules(), frozenset(), passed=True)
    fingerprints: set[int] = set()
    examined: set[int] = set()
    for block in blocks:
        reader.read(block)
        _add_fingerprints(block, fingerprints, examined)
    reader.close()
    explanation = Explanation(
        flaky=tuple(reader.flaky.values()), environment=reader.environment.environment, note=blocks.note
    )
    return explanation, frozenset(fingerprints)


def _add_fingerprints(block: Block, fingerprints: set[int], examined: set[int]) -> None:
    if len(fingerprints) >= MAX_FINGERPRINTS or len(examined) >= MAX_EXAMINED:
        return
    for start, _ in _alarming_words().scan(block.text, block.start, block.end):
        # Masking is slow, so lines that differ only in their digits are masked once.
        shape = hash(block.text[start : block.text.find(b"\n", start)].translate(None, DIGITS))
        if shape in examined or len(fingerprints) >= MAX_FINGERPRINTS:
            continue
        examined.add(shape)
        line = block.line(start)
        rule = builtin_rules().match(line)
        if rule.names_a_cause if rule else word_score(line) >= CONVINCING:
            fingerprints.add(fingerprint(line))


@cache
def _alarming_words() -> BufferScanner:
    return BufferScanner(
        [ERROR_WORDS, CAUSE_WORDS, r"Error|Exception|(?i:expected|assert|fault|no space|killed|reset by)"]
    )
