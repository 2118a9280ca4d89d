"""Regular expressions that take linear time on any input: RE2 for a line, Hyperscan for a buffer."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import cast

import hyperscan
import re2

from ingest.parsers.logs.literals import required_literals


class PatternError(ValueError):
    """A pattern does not compile."""


def _options() -> re2.Options:
    options = re2.Options()
    options.log_errors = False
    options.never_nl = True
    options.max_mem = 32 << 20
    return options


def _set_of(sources: Sequence[str]) -> re2.Set:
    """Compile patterns into a set. Even a set of one says whether it matches several times faster than a search."""
    patterns = re2.Set.SearchSet(_options())
    for source in sources:
        patterns.Add(source.encode())
    try:
        patterns.Compile()
    except re2.error:
        raise PatternError("the patterns are too large together") from None
    return patterns


class Pattern:
    """A regular expression that never matches across lines."""

    def __init__(self, source: str) -> None:
        try:
            self._compiled = re2.compile(b"(?m)" + source.encode(), _options())
        except re2.error as error:
            reason = error.args[0]
            raise PatternError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None
        self._source = "(?m)" + source
        names = self._compiled.groupindex.items()
        self._groups = {name.decode() if isinstance(name, bytes) else name: index for name, index in names}

    def search(self, line: str) -> dict[str, str] | None:
        """Return the named groups that took part, or None if there is no match."""
        if not self._groups:
            return {} if self.matches(line) else None
        match = self._compiled.search(line.encode(errors="replace"))
        if match is None:
            return None
        values = ((name, match[index]) for name, index in self._groups.items())
        return {name: value.decode(errors="replace") for name, value in values if value is not None}

    def matches(self, line: str) -> bool:
        """Return whether the pattern matches anywhere in the line."""
        return bool(self._as_set.Match(line.encode(errors="replace")))

    @cached_property
    def _as_set(self) -> re2.Set:
        return _set_of([self._source])

    def line_starts(self, text: bytes, start: int, end: int) -> Iterator[int]:
        """Yield the offset of each matching line among the whole lines `text[start:end]`."""
        while start < end:
            match = self._compiled.search(text, start, end)
            if match is None or match.start() >= end:
                return
            yield text.rfind(b"\n", 0, match.start()) + 1
            start = text.find(b"\n", match.start()) + 1


class PatternSet:
    """Says which of many patterns match a line, in one pass."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._set = _set_of(sources)

    def matching(self, line: str) -> Sequence[int]:
        """Return the indexes of the patterns that match."""
        return self.matching_bytes(line.encode(errors="replace"))

    def matching_bytes(self, line: bytes) -> Sequence[int]:
        """Return the indexes of the patterns that match a line which may not be valid UTF-8."""
        return self._set.Match(_valid_utf8(line)) or ()


class Finder:
    """Finds every match of many short and simple expressions at once, at the speed of memory."""

    def __init__(self, expressions: Sequence[str]) -> None:
        self._database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
        self._database.compile(
            expressions=[expression.encode() for expression in expressions], ids=list(range(len(expressions)))
        )
        self._threads = threading.local()

    def find(self, text: bytes | memoryview) -> list[tuple[int, int]]:
        """Return where each match ends and the index of its expression, in order."""
        matches: list[tuple[int, int]] = []
        if not hasattr(self._threads, "scratch"):
            self._threads.scratch = hyperscan.Scratch(self._database)
        self._database.scan(
            cast(bytes, text),  # it takes any buffer
            lambda index, _start, end, _flags, _context: matches.append((end, index)),
            scratch=self._threads.scratch,
        )
        return sorted(matches)


class BufferScanner:
    """Finds the lines that match any of many patterns.

    Hyperscan looks only for the plain text that each pattern requires, and RE2 tries those patterns whose text a line
    holds. Given the patterns themselves, Hyperscan 5.4.12 misses some matches, such as `^ +Name` after two spaces.
    """

    def __init__(self, sources: Sequence[str]) -> None:
        self._patterns = [_set_of([source]) for source in sources]
        requiring: defaultdict[tuple[str, bool], list[int]] = defaultdict(list)
        for index, source in enumerate(sources):
            for text in required_literals(source):
                requiring[text, "(?i" in source].append(index)
        self._patterns_of_literal = list(requiring.values())
        self._literals = Finder([_escaped(text, any_case=any_case) for text, any_case in requiring])

    def scan(self, text: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield the offset of each matching line in `text[start:end]`, with the first pattern that it matches."""
        if start == 0 < end:
            # Literals find a line's start by the newline before it, which the first line lacks.
            start = text.find(b"\n") + 1
            yield from ((0, index) for _, index in self.scan(b"\n" + text[:start], 1, start + 1))
        for line_start, line_end, candidates in self._candidates(text, start, end):
            line = _valid_utf8(text[line_start:line_end])
            for index in sorted(candidates):
                if self._patterns[index].Match(line):
                    yield line_start, index
                    break

    def _candidates(self, text: bytes, start: int, end: int) -> list[tuple[int, int, set[int]]]:
        """Return the start and end of each line that holds a literal, and the patterns to try on it."""
        lines = []
        line_end = 0
        candidates: set[int] = set()
        for literal_end, literal in self._literals.find(memoryview(text)[start - 1 : end]) if start < end else ():
            last_byte = start + literal_end - 2
            if last_byte > line_end:
                line_end = text.find(b"\n", last_byte)
                candidates = set()
                lines.append((text.rfind(b"\n", 0, last_byte) + 1, line_end, candidates))
            candidates.update(self._patterns_of_literal[literal])
        return lines


def _escaped(text: str, *, any_case: bool) -> str:
    return ("(?i)" if any_case else "") + "".join(f"\\x{byte:02x}" for byte in text.encode())


def _valid_utf8(line: bytes) -> bytes:
    return line if line.isascii() else line.decode(errors="replace").encode()
